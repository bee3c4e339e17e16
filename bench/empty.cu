// The least that a CUDA program can do: what starting up and exiting cost.
static __global__ void nothing() {}

int main() {
    nothing<<<1, 1>>>();
    return cudaDeviceSynchronize() != cudaSuccess;
}
