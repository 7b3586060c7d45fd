// The optimiser's step; `Coefficients` in optimiser.rs has the formulas.

struct Coefficients {
    float penalty, shrink, rate, root_scale, floor, blend;
};

struct alignas(16) Four {
    float values[4];
};

// A thread takes four weights. The last may reach into the spare bytes behind each buffer.
extern "C" __global__ void update(const Coefficients* step, unsigned count, Four* weights, const Four* gradient,
                                  Four* first, Four* second, Four* average) {
    unsigned at = thread_number();
    if (4 * at >= count) return;
    Coefficients k = *step;
    Four ws = weights[at], gs = gradient[at], ms = first[at], vs = second[at], averages = average ? average[at] : Four{};
    UNROLLED(i, 4) {
        float &w = ws.values[i], &m = ms.values[i], &v = vs.values[i], g = gs.values[i] + k.penalty * w;
        m += float(1 - FIRST_DECAY) * (g - m);
        v += float(1 - SECOND_DECAY) * (g * g - v);
        w = k.shrink * w - k.rate * m / (k.root_scale * sqrtf(v) + k.floor);
        averages.values[i] += k.blend * (w - averages.values[i]);
    }
    weights[at] = ws, first[at] = ms, second[at] = vs;
    if (average) average[at] = averages;
}

extern "C" __global__ void average(const Coefficients* step, unsigned count, const float* values, float* averages) {
    unsigned at = thread_number();
    if (at < count) averages[at] += step->blend * (values[at] - averages[at]);
}
