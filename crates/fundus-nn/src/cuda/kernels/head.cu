// The linear head and the loss. The matrix is `[outputs, channels]`, and logits are `[rows, outputs]`.

// A block takes the mean of `area` pixels to a row of logits, and stores that mean if it is wanted.
extern "C" __global__ void head(View features, unsigned area, const float* matrix, const float* bias, unsigned outputs,
                                float* pooled, float* logits) {
    unsigned channel = threadIdx.x * GROUP, row = blockIdx.x;
    bool is_inside = channel < features.channels;
    Group mean = {};
    for (unsigned pixel = 0; is_inside && pixel < area; pixel++) {
        Group values = features.load(row * area + pixel, channel);
        EACH(c) mean[c] += values[c];
    }
    EACH(c) mean[c] /= area;
    if (is_inside && pooled) *(Group*)(pooled + row * features.channels + channel) = mean;
    for (unsigned output = 0; output < outputs; output++) {
        float sum = 0;
        if (is_inside) EACH(c) sum += mean[c] * matrix[output * features.channels + channel + c];
        sum = block_sum(sum);
        if (threadIdx.x == 0) logits[row * outputs + output] = sum + bias[output];
    }
}

// A thread a weight of the matrix.
extern "C" __global__ void head_gradient(const float* pooled, const float* gradient, unsigned batch, unsigned channels,
                                         unsigned outputs, float* by_matrix, float* by_bias) {
    unsigned output = thread_number() / channels, channel = thread_number() % channels;
    if (output >= outputs) return;
    float weighted = 0, plain = 0;
    for (unsigned picture = 0; picture < batch; picture++) {
        weighted += gradient[picture * outputs + output] * pooled[picture * channels + channel];
        plain += gradient[picture * outputs + output];
    }
    by_matrix[thread_number()] = weighted;
    if (channel == 0) by_bias[output] = plain;
}

extern "C" __global__ void head_backward(const float* gradient, const float* matrix, unsigned outputs, View result) {
    Place place(result);
    if (place.picture >= result.batch) return;
    Group sum = {};
    for (unsigned output = 0; output < outputs; output++) {
        float share = gradient[place.picture * outputs + output] / (result.height * result.width);
        EACH(c) sum[c] += share * matrix[output * result.channels + place.channel + c];
    }
    result.store(place.pixel, place.channel, sum);
}

struct Terms {
    float loss, weight;
};

// Both of these add a picture's terms, and replace its logits by the gradient of its loss.
__device__ inline void softmax(float* logits, const float* targets, const float* weights, unsigned classes, Terms& terms) {
    float largest = logits[0], total = 0, weight = 0;
    for (unsigned c = 0; c < classes; c++) largest = fmaxf(largest, logits[c]), weight += targets[c] * weights[c];
    for (unsigned c = 0; c < classes; c++) total += expf(logits[c] - largest);
    for (unsigned c = 0; c < classes; c++) {
        float log_probability = logits[c] - largest - logf(total), share = targets[c] * weights[c];
        terms.loss -= share * log_probability;
        logits[c] = weight * expf(log_probability) - share;
    }
    terms.weight += weight;
}

__device__ inline void sigmoid(float* logits, const float* targets, const float* weights, unsigned classes, Terms& terms) {
    auto softplus = [](float x) { return fmaxf(x, 0.0f) + log1pf(expf(-fabsf(x))); };
    for (unsigned c = 0; c < classes; c++) {
        float logit = logits[c], positive = weights[c] * targets[c], negative = 1 - targets[c];
        logits[c] = 0;
        if (isnan(targets[c])) continue;
        terms.loss += positive * softplus(-logit) + negative * softplus(logit);
        terms.weight += 1;
        logits[c] = (positive + negative) / (1 + expf(-logit)) - positive;
    }
}

// One block, with a thread for every THREADS-th picture. `labels` has the targets, then the shifts.
extern "C" __global__ void loss(const float* logits, const float* labels, const float* weights, unsigned exclusive,
                                unsigned batch, unsigned classes, float* value, float* gradient) {
    unsigned count = batch * classes;
    Terms terms = {};
    for (unsigned row = threadIdx.x * classes; row < count; row += THREADS * classes) {
        for (unsigned at = row; at < row + classes; at++) gradient[at] = logits[at] + labels[count + at];
        if (exclusive) softmax(gradient + row, labels + row, weights, classes, terms);
        else sigmoid(gradient + row, labels + row, weights, classes, terms);
    }
    float sum = block_sum(terms.loss), weight = block_sum(terms.weight), scale = weight > 0 ? 1 / weight : 0;
    if (threadIdx.x == 0) *value = sum * scale;
    for (unsigned at = threadIdx.x; at < count; at += THREADS) gradient[at] *= scale;
}
