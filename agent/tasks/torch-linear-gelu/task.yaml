kind: module
title: A product with bias and GELU
dtype: float16
