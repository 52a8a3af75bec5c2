kind: module
title: Bias, SiLU, a gate and a residual
