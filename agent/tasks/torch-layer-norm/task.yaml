kind: module
title: Layer norm over rows
