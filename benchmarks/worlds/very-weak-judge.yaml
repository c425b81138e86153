# A lottery, and a judge with an AUROC of 0.66.
shift: 0
separation: 0.6
