// The optimiser's step; `Coefficients` in optimiser.rs has the formulas. A thread a weight.

struct Coefficients {
    float penalty, shrink, rate, root_scale, floor, blend;
};

extern "C" __global__ void update(const Coefficients* step, unsigned count, float* weights, const float* gradient,
                                  float* first, float* second, float* average) {
    unsigned at = thread_number();
    if (at >= count) return;
    float g = gradient[at] + step->penalty * weights[at];
    float m = first[at] += float(1 - FIRST_DECAY) * (g - first[at]);
    float v = second[at] += float(1 - SECOND_DECAY) * (g * g - second[at]);
    float w = weights[at] = step->shrink * weights[at] - step->rate * m / (step->root_scale * sqrtf(v) + step->floor);
    if (average) average[at] += step->blend * (w - average[at]);
}

extern "C" __global__ void average(const Coefficients* step, unsigned count, const float* values, float* averages) {
    unsigned at = thread_number();
    if (at < count) averages[at] += step->blend * (values[at] - averages[at]);
}
