# A race on a fixed schedule, whose winner must pass a significance test on fresh seeds.
search:
  accept: confirmed
