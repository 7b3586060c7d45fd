// Pooling by 3 x 3 windows. A thread writes one group of one pixel.

constexpr unsigned SIDE = 3;

struct Window {
    unsigned stride, top, left;
};

// Calls `visit` with the number of each tap of this place's window that is inside, and its pixel.
template <class Visit> __device__ inline void taps(const Place& place, Window window, const View& input, Visit visit) {
#pragma unroll
    for (unsigned tap = 0; tap < SIDE * SIDE; tap++) {
        unsigned y = place.y * window.stride + tap / SIDE - window.top;
        unsigned x = place.x * window.stride + tap % SIDE - window.left;
        if (y < input.height && x < input.width) visit(tap, (place.picture * input.height + y) * input.width + x);
    }
}

extern "C" __global__ void max_pool(View input, Window window, View output, View choices) {
    Place place(output);
    if (place.picture >= output.batch) return;
    Group largest = {}, choice = {};
    bool is_first = true;
    taps(place, window, input, [&](unsigned tap, unsigned pixel) {
        Group values = input.load(pixel, place.channel);
        EACH(c) if (is_first || values[c] > largest[c]) largest[c] = values[c], choice[c] = tap;
        is_first = false;
    });
    output.store(place.pixel, place.channel, largest);
    if (choices.start) choices.store(place.pixel, place.channel, choice);
}

// Each input pixel collects from the windows that chose it, so that no two threads write one place.
extern "C" __global__ void max_pool_backward(View result, Window window, View gradient, View choices, unsigned add) {
    Place place(result);
    if (place.picture >= result.batch) return;
    Group sum = add ? result.load(place.pixel, place.channel) : Group{};
    unsigned down = place.y + window.top, right = place.x + window.left;
    for (unsigned row = down % window.stride; row < SIDE && row <= down; row += window.stride) {
        for (unsigned column = right % window.stride; column < SIDE && column <= right; column += window.stride) {
            unsigned y = (down - row) / window.stride, x = (right - column) / window.stride;
            if (y >= gradient.height || x >= gradient.width) continue;
            unsigned pixel = (place.picture * gradient.height + y) * gradient.width + x;
            Group choice = choices.load(pixel, place.channel), values = gradient.load(pixel, place.channel);
            EACH(c) sum[c] += choice[c] == row * SIDE + column ? values[c] : 0.0f;
        }
    }
    result.store(place.pixel, place.channel, sum);
}

extern "C" __global__ void average_pool(View input, View output, unsigned add) {
    Place place(output);
    if (place.picture >= output.batch) return;
    Group sum = add ? output.load(place.pixel, place.channel) : Group{};
    taps(place, Window{1, 1, 1}, input, [&](unsigned, unsigned pixel) {
        Group values = input.load(pixel, place.channel);
        EACH(c) sum[c] += values[c] * (1.0f / (SIDE * SIDE));
    });
    output.store(place.pixel, place.channel, sum);
}
