// Batch norm in training, with its shortcut, max pool and ReLU. Activations are `[pixels, channels]`.
//
// A thread keeps to one group of channels, whose constants stay in registers, and strides over the
// pixels. Each block writes partial sums, which are added in a fixed order.

struct Norm {
    View input, shortcut, output;
    const float *sums, *scale, *shift;
    float count, epsilon;
    unsigned relu;
};

// A pass that sums goes from the end, which was written last, and the next one from the start,
// which was read last. Each then begins with what is still in cache.
enum Direction { ONWARD, BACK };

struct Strip {
    unsigned groups, rows, row, channel, pixels;

    __device__ explicit Strip(const View& view) {
        groups = view.channels / GROUP;
        rows = THREADS / groups;
        row = threadIdx.x / groups;
        channel = threadIdx.x % groups * GROUP;
        pixels = row < rows ? view.pixels() : 0;
    }

    // Calls `visit` with each of this thread's pixels, and its group of each of the views.
    template <int VIEWS, class Visit> __device__ void walk(Direction direction, const View (&views)[VIEWS], Visit visit) const {
        unsigned chunks = (pixels + rows * AHEAD - 1) / (rows * AHEAD);
        for (unsigned chunk = blockIdx.x; chunk < chunks; chunk += gridDim.x) {
            unsigned first = (direction == BACK ? chunks - 1 - chunk : chunk) * rows * AHEAD + row;
            Stored loaded[AHEAD][VIEWS];
            UNROLLED(at, AHEAD) UNROLLED(v, VIEWS) loaded[at][v] = views[v].load(min(first + at * rows, pixels - 1), channel);
            UNROLLED(at, AHEAD) if (first + at * rows < pixels) visit(first + at * rows, loaded[at]);
        }
    }

    // Writes the block's row of `partials`, `[blocks, 2, channels]`.
    __device__ void write_sums(Group* sums, float* partials) const {
        __shared__ Group parts[2][THREADS];
        UNROLLED(which, 2) parts[which][threadIdx.x] = sums[which];
        __syncthreads();
        unsigned channels = groups * GROUP;
        for (unsigned at = threadIdx.x; at < 2 * channels; at += THREADS) {
            const float* column = at < channels ? parts[0]->values + at : parts[1]->values + (at - channels);
            float sum = 0;
            for (unsigned other = 0; other < rows; other++) sum += column[other * channels];
            partials[blockIdx.x * 2 * channels + at] = sum;
        }
    }
};

// The batch's statistics, and batch norm as `factor * x + offset`.
struct Statistics {
    Group mean, variance, inverse, factor, offset;

    __device__ Statistics(const Norm& norm, unsigned channel) {
        Group sum = floats(norm.sums, channel), squares = floats(norm.sums, norm.input.channels + channel);
        Group scale = floats(norm.scale, channel), shift = floats(norm.shift, channel);
        float share = 1 / norm.count;
        EACH(c) {
            mean[c] = sum[c] * share;
            float spread = fmaf(-mean[c], mean[c], squares[c] * share);
            variance[c] = spread < 0 ? 0 : spread;
            inverse[c] = rsqrtf(variance[c] + norm.epsilon);
            factor[c] = scale[c] * inverse[c];
            offset[c] = fmaf(-mean[c], factor[c], shift[c]);
        }
    }

    __device__ Group apply(Group x) {
        EACH(c) x[c] = fmaf(x[c], factor[c], offset[c]);
        return x;
    }

    __device__ void record(float count, float* running_mean, float* running_variance) {
        float correction = count / fmaxf(count - 1, 1);
        EACH(c) {
            running_mean[c] += NORM_MOMENTUM * (mean[c] - running_mean[c]);
            running_variance[c] += NORM_MOMENTUM * (variance[c] * correction - running_variance[c]);
        }
    }
};

// The gradient where the ReLU's input or output was positive, and zero elsewhere.
__device__ inline Group gate(Group gradient, Group activation) {
    EACH(c) gradient[c] = activation[c] > 0 ? gradient[c] : 0.0f;
    return gradient;
}

// Each channel's sum and sum of squares.
extern "C" __global__ void sum(View input, float* partials) {
    Strip strip(input);
    Group sums[2] = {};
    strip.walk(BACK, {input}, [&](unsigned, Stored* loaded) {
        Group x = loaded[0];
        EACH(c) sums[0][c] += x[c], sums[1][c] += x[c] * x[c];
    });
    strip.write_sums(sums, partials);
}

// Adds up `partials`, `[blocks, 2, channels]`. A block takes a group of the totals.
extern "C" __global__ void add_partials(const float* partials, unsigned blocks, unsigned channels, float* first,
                                        float* second) {
    __shared__ float parts[THREADS];
    unsigned at = blockIdx.x * GROUP + threadIdx.x % GROUP;
    float sum = 0;
#pragma unroll 8
    for (unsigned block = threadIdx.x / GROUP; block < blocks; block += THREADS / GROUP) sum += partials[block * 2 * channels + at];
    parts[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x >= GROUP) return;
    UNROLLED(other, THREADS / GROUP - 1) sum += parts[threadIdx.x + (other + 1) * GROUP];
    (at < channels ? first[at] : second[at - channels]) = sum;
}

// The views are the input, and the shortcut if there is one.
template <int VIEWS>
__device__ inline void normalise_strip(const Norm& norm, const View (&views)[VIEWS], float* mean, float* variance) {
    Strip strip(norm.input);
    Statistics statistics(norm, strip.channel);
    if (thread_number() < strip.groups) statistics.record(norm.count, mean + strip.channel, variance + strip.channel);
    strip.walk(ONWARD, views, [&](unsigned pixel, Stored* loaded) {
        Group y = statistics.apply(loaded[0]);
        norm.output.store(pixel, strip.channel, activate(VIEWS > 1 ? plus(y, loaded[VIEWS - 1]) : y, norm.relu));
    });
}

extern "C" __global__ void normalise(Norm norm, float* mean, float* variance) {
    normalise_strip(norm, {norm.input}, mean, variance);
}

extern "C" __global__ void normalise_adding(Norm norm, float* mean, float* variance) {
    normalise_strip(norm, {norm.input, norm.shortcut}, mean, variance);
}

// Batch norm keeps or reverses the order of its inputs, so it is applied to the chosen one alone.
extern "C" __global__ void normalise_pooling(Norm norm, float* mean, float* variance, Window window, View choices,
                                             View chosen) {
    Place place(norm.output);
    if (place.picture >= norm.output.batch) return;
    Group sign = floats(norm.scale, place.channel);
    EACH(c) sign[c] = (sign[c] > 0) - (sign[c] < 0);
    Largest largest(place, window, norm.input, sign);
    Statistics statistics(norm, place.channel);
    if (place.pixel == 0) statistics.record(norm.count, mean + place.channel, variance + place.channel);
    norm.output.store(place.pixel, place.channel, activate(statistics.apply(largest.value), norm.relu));
    choices.store(place.pixel, place.channel, largest.choice);
    chosen.store(place.pixel, place.channel, largest.value);
}

// With `g` the gradient behind the ReLU and `s` the standardised input: the sums of `g` and of
// `g * s`, which are the gradients of the shift and of the scale. The views are the input and the
// gradient. With a shortcut, a third is the output, and `g` is stored.
template <int VIEWS> __device__ inline void sum_strip(const Norm& norm, const View (&views)[VIEWS], float* partials) {
    Strip strip(norm.input);
    Statistics statistics(norm, strip.channel);
    Group sums[2] = {};
    strip.walk(BACK, views, [&](unsigned pixel, Stored* loaded) {
        Group x = loaded[0], g = loaded[1];
        if (norm.relu) g = gate(g, VIEWS > 2 ? Group(loaded[VIEWS - 1]) : statistics.apply(x));
        if (norm.relu && VIEWS > 2) views[1].store(pixel, strip.channel, g);
        EACH(c) sums[0][c] += g[c], sums[1][c] += g[c] * (x[c] - statistics.mean[c]);
    });
    EACH(c) sums[1][c] *= statistics.inverse[c];
    strip.write_sums(sums, partials);
}

extern "C" __global__ void sum_gradients(Norm norm, View gradient, float* partials) {
    sum_strip(norm, {norm.input, gradient}, partials);
}

extern "C" __global__ void sum_gradients_adding(Norm norm, View gradient, float* partials) {
    sum_strip(norm, {norm.input, gradient, norm.output}, partials);
}

// The input's gradient: `factor * (g - mean(g) - s * mean(g * s))`.
struct InputGradient : Statistics {
    Group slope, constant;
    bool gates;

    __device__ InputGradient(const Norm& norm, unsigned channel, const float* by_shift, const float* by_scale)
        : Statistics(norm, channel), gates(norm.relu && !norm.shortcut.start) {
        slope = floats(by_scale, channel), constant = floats(by_shift, channel);
        EACH(c) {
            float share = -factor[c] * (1 / norm.count);
            slope[c] *= share * inverse[c];
            constant[c] = share * constant[c] - slope[c] * mean[c];
        }
    }

    __device__ Group operator()(Group x, Group g) {
        if (gates) g = gate(g, apply(x));
        EACH(c) x[c] = g[c] * factor[c] + (x[c] * slope[c] + constant[c]);
        return x;
    }
};

// Both of these replace the input by its gradient.
extern "C" __global__ void normalise_backward(Norm norm, View gradient, const float* by_shift, const float* by_scale) {
    Strip strip(norm.input);
    InputGradient of(norm, strip.channel, by_shift, by_scale);
    strip.walk(ONWARD, {norm.input, gradient}, [&](unsigned pixel, Stored* loaded) {
        norm.input.store(pixel, strip.channel, of(loaded[0], loaded[1]));
    });
}

extern "C" __global__ void normalise_pooling_backward(Norm norm, View gradient, const float* by_shift,
                                                      const float* by_scale, Window window, View choices) {
    Quad quad(norm.input, window);
    if (quad.picture >= norm.input.batch) return;
    quad.replace(norm.input, true, gradient, choices, InputGradient(norm, quad.channel, by_shift, by_scale));
}
