kind: module
title: A product, then log-sum-exp over its rows
dtype: float16
