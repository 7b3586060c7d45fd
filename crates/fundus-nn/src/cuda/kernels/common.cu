// What all kernels share. NVRTC has no headers, so bf16 is handled as bits.
// compile.rs defines BF16, THREADS, GROUP and the other constants.

#if BF16
using Element = unsigned short;

// Two values rounded to bf16, the first in the low half.
__device__ inline unsigned narrow_pair(float low, float high) {
    unsigned word;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    return word;
}
__device__ inline Element narrow(float value) { return narrow_pair(value, 0.0f); }
__device__ inline float widen(Element element) { return __uint_as_float(unsigned(element) << 16); }
#else
using Element = float;

__device__ inline Element narrow(float value) { return value; }
__device__ inline float widen(Element element) { return element; }
#endif

struct alignas(16) Group {
    float values[GROUP];

    __device__ float& operator[](int channel) { return values[channel]; }
};

#define UNROLLED(index, count) _Pragma("unroll") for (int index = 0; index < (count); index++)
#define EACH(channel) UNROLLED(channel, GROUP)

// A group as it lies in memory. Loading several before any is widened keeps the memory busy.
#if BF16
struct alignas(16) Stored {
    unsigned pairs[GROUP / 2];

    Stored() = default;
    __device__ Stored(Group group) { UNROLLED(p, GROUP / 2) pairs[p] = narrow_pair(group[2 * p], group[2 * p + 1]); }
    __device__ operator Group() const {
        Group group;
        EACH(c) group[c] = __uint_as_float(c % 2 ? pairs[c / 2] & 0xffff0000 : pairs[c / 2] << 16);
        return group;
    }
};
#else
using Stored = Group;
#endif

__device__ inline Group floats(const float* start, unsigned channel) { return *(const Group*)(start + channel); }

// Activations, `[batch, height, width, channels]` with pixels `pitch` apart. `start` is null for
// one that is absent.
struct View {
    Element* start;
    unsigned batch, height, width, channels, pitch;

    __device__ unsigned pixels() const { return batch * height * width; }
    __device__ Element* at(unsigned pixel, unsigned channel) const {
        return start + (unsigned long long)pixel * pitch + channel;
    }

    __device__ Stored load(unsigned pixel, unsigned channel) const { return *(const Stored*)at(pixel, channel); }
    __device__ void store(unsigned pixel, unsigned channel, Stored group) const { *(Stored*)at(pixel, channel) = group; }
};

__device__ inline unsigned thread_number() { return blockIdx.x * THREADS + threadIdx.x; }

// The group that is this thread's, where a kernel has a thread for each.
struct Place {
    unsigned pixel, channel, picture, y, x;

    __device__ explicit Place(const View& view) : Place(view.height, view.width, view.channels / GROUP) {}
    __device__ Place(unsigned height, unsigned width, unsigned groups) {
        pixel = thread_number() / groups;
        channel = thread_number() % groups * GROUP;
        picture = pixel / width / height;
        y = pixel / width % height;
        x = pixel % width;
    }
};

// A NaN is kept, so that a diverged run is noticed.
__device__ inline Group activate(Group values, unsigned relu) {
    if (relu) EACH(c) values[c] = values[c] < 0.0f ? 0.0f : values[c];
    return values;
}

__device__ inline Group plus(Group values, Group others) {
    EACH(c) values[c] += others[c];
    return values;
}

// The sum over a block's threads, in a fixed order. All of them must call it.
__device__ inline float block_sum(float value) {
    __shared__ float parts[THREADS];
    __syncthreads();
    parts[threadIdx.x] = value;
    for (unsigned half = THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) parts[threadIdx.x] += parts[threadIdx.x + half];
    }
    __syncthreads();
    return parts[0];
}
