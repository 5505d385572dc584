// Compiled as one, since most of nvcc's time goes on the headers.
#include "runtime/cuda/kernels/dropout.cu"
#include "runtime/cuda/kernels/map.cu"
#include "runtime/cuda/kernels/reduce.cu"
#include "runtime/cuda/kernels/rows.cu"
#include "runtime/cuda/kernels/update.cu"
