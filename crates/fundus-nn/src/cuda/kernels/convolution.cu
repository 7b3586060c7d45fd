// What goes before and after cuDNN's convolutions.

// Gives each pixel of `rows` the `span` values that a row of the first filter covers, and then zeros.
extern "C" __global__ void gather_rows(View pictures, View rows, unsigned stride, unsigned span) {
    Place place(rows);
    if (place.picture >= rows.batch) return;
    const Element* source = pictures.at((place.picture * rows.height + place.y) * pictures.width + place.x * stride, 0);
    Group values;
    EACH(c) values[c] = place.channel + c < span ? widen(source[place.channel + c]) : 0.0f;
    rows.store(place.pixel, place.channel, values);
}

// Ours is `[taps, span, outputs]` in f32. cuDNN's is `[outputs, taps, channels]`, with zeros from
// `span` to `channels`.
struct Filter {
    unsigned taps, span, channels, outputs;
};

// Moves a square through shared memory, so that both sides are touched in whole lines.
template <bool PACK> __device__ inline void move_filter(Filter filter, float* ours, Element* theirs) {
    __shared__ float square[SQUARE][SQUARE + 1];
    unsigned depth = filter.taps * filter.channels, across = (filter.outputs + SQUARE - 1) / SQUARE;
    unsigned first_row = blockIdx.x / across * SQUARE, first_output = blockIdx.x % across * SQUARE;
    for (int pass = 0; pass < 2; pass++) {
        bool is_ours = PACK == (pass == 0);
        for (unsigned at = threadIdx.x; at < SQUARE * SQUARE; at += THREADS) {
            unsigned r = is_ours ? at / SQUARE : at % SQUARE, o = is_ours ? at % SQUARE : at / SQUARE;
            unsigned row = first_row + r, output = first_output + o, channel = row % filter.channels;
            if (row >= depth || output >= filter.outputs) continue;
            float* our = ours + (row / filter.channels * filter.span + channel) * filter.outputs + output;
            Element* their = theirs + output * depth + row;
            if (pass == 0) {
                square[r][o] = !is_ours ? widen(*their) : channel < filter.span ? *our : 0.0f;
            } else if (!is_ours) {
                *their = narrow(square[r][o]);
            } else if (channel < filter.span) {
                *our = square[r][o];
            }
        }
        __syncthreads();
    }
}

extern "C" __global__ void pack_filter(Filter filter, float* ours, Element* theirs) {
    move_filter<true>(filter, ours, theirs);
}

extern "C" __global__ void unpack_filter(Filter filter, float* ours, Element* theirs) {
    move_filter<false>(filter, ours, theirs);
}

// `output = activation(factor * sums + bias + shortcut)`.
extern "C" __global__ void finish(View sums, const float* factors, const float* bias, View shortcut, unsigned relu,
                                  View output) {
    Place place(output);
    if (place.picture >= output.batch) return;
    Group values = sums.load(place.pixel, place.channel);
    Group factor = floats(factors, place.channel), offset = floats(bias, place.channel);
    EACH(c) values[c] = fmaf(values[c], factor[c], offset[c]);
    if (shortcut.start) values = plus(values, shortcut.load(place.pixel, place.channel));
    output.store(place.pixel, place.channel, activate(values, relu));
}
