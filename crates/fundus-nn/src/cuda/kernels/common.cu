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

#define EACH(channel) _Pragma("unroll") for (int channel = 0; channel < GROUP; channel++)

// Activations, `[batch, height, width, channels]` with pixels `pitch` apart. `start` is null for
// one that is absent.
struct View {
    Element* start;
    unsigned batch, height, width, channels, pitch;

    __device__ unsigned pixels() const { return batch * height * width; }
    __device__ Element* at(unsigned pixel, unsigned channel) const {
        return start + (unsigned long long)pixel * pitch + channel;
    }

#if BF16
    struct alignas(16) Words {
        unsigned pairs[GROUP / 2];
    };

    __device__ Group load(unsigned pixel, unsigned channel) const {
        Words words = *(const Words*)at(pixel, channel);
        Group group;
        EACH(c) group[c] = widen(words.pairs[c / 2] >> (c % 2 * 16));
        return group;
    }
    __device__ void store(unsigned pixel, unsigned channel, Group group) const {
        Words words;
        EACH(c) if (c % 2 == 0) words.pairs[c / 2] = narrow_pair(group[c], group[c + 1]);
        *(Words*)at(pixel, channel) = words;
    }
#else
    __device__ Group load(unsigned pixel, unsigned channel) const { return *(const Group*)at(pixel, channel); }
    __device__ void store(unsigned pixel, unsigned channel, Group group) const { *(Group*)at(pixel, channel) = group; }
#endif
};

__device__ inline unsigned thread_number() { return blockIdx.x * THREADS + threadIdx.x; }

// The group that is this thread's, where a kernel has a thread for each.
struct Place {
    unsigned pixel, channel, picture, y, x;

    __device__ explicit Place(const View& view) {
        unsigned groups = view.channels / GROUP;
        pixel = thread_number() / groups;
        channel = thread_number() % groups * GROUP;
        picture = pixel / (view.height * view.width);
        y = pixel / view.width % view.height;
        x = pixel % view.width;
    }
};

// `activation(values + shortcut)`. A NaN is kept, so that a diverged run is noticed.
__device__ inline Group activate(Group values, const View& shortcut, unsigned relu, unsigned pixel, unsigned channel) {
    if (shortcut.start) {
        Group addend = shortcut.load(pixel, channel);
        EACH(c) values[c] += addend[c];
    }
    if (relu) EACH(c) values[c] = values[c] < 0.0f ? 0.0f : values[c];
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
