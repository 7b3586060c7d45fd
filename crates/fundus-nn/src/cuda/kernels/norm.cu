// Batch norm in training, with its shortcut and ReLU. Activations are `[pixels, channels]`.
//
// A thread keeps to one group of channels, whose constants stay in registers, and strides over the
// pixels. Each block writes partial sums, which are added in a fixed order.

struct Norm {
    View input, shortcut, output;
    const float *sums, *scale, *shift;
    float epsilon;
    unsigned relu;
};

struct Strip {
    unsigned groups, rows, channel, first, step, end;

    __device__ explicit Strip(const View& view) {
        groups = view.channels / GROUP;
        rows = THREADS / groups;
        channel = threadIdx.x % groups * GROUP;
        first = blockIdx.x * rows + threadIdx.x / groups;
        step = gridDim.x * rows;
        end = threadIdx.x < rows * groups ? view.pixels() : 0;
    }

    // Writes the block's row of `partials`, `[blocks, 2, channels]`.
    __device__ void write_sums(Group* sums, float* partials) const {
        __shared__ Group parts[2][THREADS];
        for (int which = 0; which < 2; which++) parts[which][threadIdx.x] = sums[which];
        __syncthreads();
        unsigned channels = groups * GROUP;
        for (unsigned at = threadIdx.x; at < 2 * channels; at += THREADS) {
            float sum = 0;
            for (unsigned row = 0; row < rows; row++) sum += parts[at / channels][row * groups + at % channels / GROUP][at % GROUP];
            partials[blockIdx.x * 2 * channels + at] = sum;
        }
    }
};

// The batch's statistics, and batch norm as `factor * x + offset`.
struct Statistics {
    Group mean, variance, factor, offset;

    __device__ Statistics(const Norm& norm, unsigned channel) {
        float count = norm.input.pixels();
        EACH(c) {
            mean[c] = norm.sums[channel + c] / count;
            float spread = fmaf(-mean[c], mean[c], norm.sums[norm.input.channels + channel + c] / count);
            variance[c] = spread < 0 ? 0 : spread;
            factor[c] = norm.scale[channel + c] / sqrtf(variance[c] + norm.epsilon);
            offset[c] = fmaf(-mean[c], factor[c], norm.shift[channel + c]);
        }
    }

    __device__ Group apply(Group x) {
        EACH(c) x[c] = fmaf(x[c], factor[c], offset[c]);
        return x;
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
#pragma unroll 4
    for (unsigned pixel = strip.first; pixel < strip.end; pixel += strip.step) {
        Group x = input.load(pixel, strip.channel);
        EACH(c) sums[0][c] += x[c], sums[1][c] += x[c] * x[c];
    }
    strip.write_sums(sums, partials);
}

// Adds up `partials`, `[blocks, 2, channels]`. A block takes SQUARE of the totals.
extern "C" __global__ void add_partials(const float* partials, unsigned blocks, unsigned channels, float* first,
                                        float* second) {
    __shared__ float parts[THREADS];
    unsigned at = blockIdx.x * SQUARE + threadIdx.x % SQUARE;
    float sum = 0;
    for (unsigned block = threadIdx.x / SQUARE; block < blocks; block += THREADS / SQUARE) sum += partials[block * 2 * channels + at];
    parts[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x >= SQUARE) return;
    for (unsigned other = threadIdx.x + SQUARE; other < THREADS; other += SQUARE) sum += parts[other];
    (at < channels ? first[at] : second[at - channels]) = sum;
}

extern "C" __global__ void normalise(Norm norm, float* running_mean, float* running_variance) {
    Strip strip(norm.input);
    Statistics statistics(norm, strip.channel);
    if (strip.first == 0) {
        float count = norm.input.pixels(), correction = count / fmaxf(count - 1, 1);
        EACH(c) {
            float &mean = running_mean[strip.channel + c], &variance = running_variance[strip.channel + c];
            mean += NORM_MOMENTUM * (statistics.mean[c] - mean);
            variance += NORM_MOMENTUM * (statistics.variance[c] * correction - variance);
        }
    }
    for (unsigned pixel = strip.first; pixel < strip.end; pixel += strip.step) {
        Group y = statistics.apply(norm.input.load(pixel, strip.channel));
        norm.output.store(pixel, strip.channel, activate(y, norm.shortcut, norm.relu, pixel, strip.channel));
    }
}

// With `g` the gradient behind the ReLU and `s` the standardised input: the sums of `g` and of
// `g * s`, which are the gradients of the shift and of the scale. With a shortcut, `g` is stored.
extern "C" __global__ void sum_gradients(Norm norm, View gradient, float* partials) {
    Strip strip(norm.input);
    Statistics statistics(norm, strip.channel);
    Group sums[2] = {};
    for (unsigned pixel = strip.first; pixel < strip.end; pixel += strip.step) {
        Group x = norm.input.load(pixel, strip.channel), g = gradient.load(pixel, strip.channel);
        if (norm.relu && norm.shortcut.start) {
            g = gate(g, norm.output.load(pixel, strip.channel));
            gradient.store(pixel, strip.channel, g);
        } else if (norm.relu) {
            g = gate(g, statistics.apply(x));
        }
        EACH(c) sums[0][c] += g[c], sums[1][c] += g[c] * (x[c] - statistics.mean[c]);
    }
    EACH(c) sums[1][c] /= sqrtf(statistics.variance[c] + norm.epsilon);
    strip.write_sums(sums, partials);
}

// Replaces the input by `factor * (g - mean(g) - s * mean(g * s))`.
extern "C" __global__ void normalise_backward(Norm norm, View gradient, const float* by_shift, const float* by_scale) {
    Strip strip(norm.input);
    Statistics statistics(norm, strip.channel);
    Group slope, constant;
    EACH(c) {
        float share = -statistics.factor[c] / norm.input.pixels();
        slope[c] = share * by_scale[strip.channel + c] / sqrtf(statistics.variance[c] + norm.epsilon);
        constant[c] = share * by_shift[strip.channel + c] - slope[c] * statistics.mean[c];
    }
    for (unsigned pixel = strip.first; pixel < strip.end; pixel += strip.step) {
        Group x = norm.input.load(pixel, strip.channel), g = gradient.load(pixel, strip.channel);
        if (norm.relu && !norm.shortcut.start) g = gate(g, statistics.apply(x));
        EACH(c) x[c] = g[c] * statistics.factor[c] + (x[c] * slope[c] + constant[c]);
        norm.input.store(pixel, strip.channel, x);
    }
}
