title: The variance of each row
sizes:
  timed: {rows: 64, cols: 256}
  tested: [{rows: 33, cols: 200}]
buffers:
  x: {role: in, dtype: float32, count: rows * cols}
  y: {role: out, dtype: float32, count: rows}
launches:
  - {kernel: variance, grid: rows, block: 1, args: [x, y, int(cols)]}
