format: 1
kind: module
source: model.py
reference: null
title: A product with bias and GELU
dtype: float16
