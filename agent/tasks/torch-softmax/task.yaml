kind: module
title: Softmax over rows
