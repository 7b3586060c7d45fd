// Pooling by 3 x 3 windows. A max pool has a stride of 2.

constexpr int SIDE = 3, TAPS = SIDE * SIDE;

struct Window {
    unsigned top, left;
};

// Loads the taps of this place's window that are inside, and then visits each with its number.
template <int STRIDE, class Visit>
__device__ inline void taps(const Place& place, Window window, const View& input, Visit visit) {
    Stored values[TAPS];
    bool is_inside[TAPS];
    UNROLLED(tap, TAPS) {
        unsigned y = place.y * STRIDE + tap / SIDE - window.top, x = place.x * STRIDE + tap % SIDE - window.left;
        is_inside[tap] = y < input.height && x < input.width;
        if (is_inside[tap]) values[tap] = input.load((place.picture * input.height + y) * input.width + x, place.channel);
    }
    UNROLLED(tap, TAPS) if (is_inside[tap]) visit(tap, values[tap]);
}

// The first tap whose value is largest once it is multiplied by a sign, which may be zero.
struct Largest {
    Group value, choice;

    __device__ Largest(const Place& place, Window window, const View& input, Group sign) {
        bool is_first = true;
        taps<2>(place, window, input, [&](int tap, Group values) {
            EACH(c) if (is_first || (values[c] - value[c]) * sign[c] > 0) value[c] = values[c], choice[c] = tap;
            is_first = false;
        });
    }
};

extern "C" __global__ void max_pool(View input, Window window, View output, View choices) {
    Place place(output);
    if (place.picture >= output.batch) return;
    Group ones;
    EACH(c) ones[c] = 1;
    Largest largest(place, window, input, ones);
    output.store(place.pixel, place.channel, largest.value);
    if (choices.start) choices.store(place.pixel, place.channel, largest.choice);
}

// Two by two inputs of a max pool, counted from the corner of its padding. Four windows reach them.
// Each input collects from the windows that chose it, so that no two threads write one place.
struct Quad : Place {
    Window window;

    __device__ Quad(const View& input, Window window)
        : Place((input.height + window.top + 1) / 2, (input.width + window.left + 1) / 2, input.channels / GROUP), window(window) {}

    // Replaces each of its values of `input` by `finish(value, gradient)`. Unless `reads`, the value is zero.
    template <class Finish>
    __device__ void replace(const View& input, bool reads, const View& gradient, const View& choices, Finish finish) const {
        Stored gradients[4] = {}, chosen[4] = {}, values[4] = {};
        unsigned pixels[4];
        bool is_inside[4];
        UNROLLED(at, 4) {
            unsigned row = y - at / 2, column = x - at % 2;
            if (row < gradient.height && column < gradient.width) {
                unsigned pixel = (picture * gradient.height + row) * gradient.width + column;
                gradients[at] = gradient.load(pixel, channel), chosen[at] = choices.load(pixel, channel);
            }
            row = 2 * y + at / 2 - window.top, column = 2 * x + at % 2 - window.left;
            is_inside[at] = row < input.height && column < input.width;
            pixels[at] = (picture * input.height + row) * input.width + column;
            if (is_inside[at] && reads) values[at] = input.load(pixels[at], channel);
        }
        UNROLLED(at, 4) {
            Group sum = {};
            UNROLLED(from, 4) {
                int row = at / 2 + from / 2 * 2, column = at % 2 + from % 2 * 2;
                Group choice = chosen[from], share = gradients[from];
                if (row < SIDE && column < SIDE) EACH(c) sum[c] += choice[c] == row * SIDE + column ? share[c] : 0.0f;
            }
            if (is_inside[at]) input.store(pixels[at], channel, finish(values[at], sum));
        }
    }
};

extern "C" __global__ void max_pool_backward(View result, Window window, View gradient, View choices, unsigned add) {
    Quad quad(result, window);
    if (quad.picture < result.batch) quad.replace(result, add, gradient, choices, [](Group old, Group g) { return plus(old, g); });
}

extern "C" __global__ void average_pool(View input, View output, unsigned add) {
    Place place(output);
    if (place.picture >= output.batch) return;
    Group sum = add ? Group(output.load(place.pixel, place.channel)) : Group{};
    taps<1>(place, Window{1, 1}, input, [&](int, Group values) { EACH(c) sum[c] += values[c] * (1.0f / TAPS); });
    output.store(place.pixel, place.channel, sum);
}
