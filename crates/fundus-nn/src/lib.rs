//! Convolutional networks as static graphs, with training and inference kernels.
