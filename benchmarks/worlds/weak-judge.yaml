# A lottery, and a judge with an AUROC of 0.76.
shift: 0
separation: 1.0
