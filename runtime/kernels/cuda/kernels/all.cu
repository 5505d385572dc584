// Compiled as one, since most of nvcc's time goes on the headers.
#include "runtime/kernels/cuda/kernels/draws.cu"
#include "runtime/kernels/cuda/kernels/map.cu"
#include "runtime/kernels/cuda/kernels/reduce.cu"
#include "runtime/kernels/cuda/kernels/row_sums.cu"
#include "runtime/kernels/cuda/kernels/rows.cu"
#include "runtime/kernels/cuda/kernels/rowwise.cu"
#include "runtime/kernels/cuda/kernels/tiles.cu"
#include "runtime/kernels/cuda/kernels/update.cu"
