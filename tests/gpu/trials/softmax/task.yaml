title: A softmax with one thread per row
sizes:
  timed: {rows: 64, cols: 256}
  tested: [{rows: 5, cols: 200}]
buffers:
  x: {role: in, dtype: float32, count: rows * cols}
  y: {role: out, dtype: float32, count: rows * cols}
launches:
  - {kernel: softmax, grid: rows, block: 1, args: [x, y, int(cols)]}
