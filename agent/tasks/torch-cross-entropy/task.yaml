kind: module
title: Mean cross-entropy over a vocabulary
