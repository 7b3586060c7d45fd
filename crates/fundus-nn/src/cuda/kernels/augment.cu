// Pictures of bytes to the network's input, `[batch, rows, columns, 3 or 6]` with a border of zeros.

struct Picture {
    const unsigned char* pixels;
    int side, samples;
    float warp[2][3];
    float gamma, matrix[3][3], offset[3];
    float unused;
};

struct Normalisation {
    float mean[3], deviation[3];
};

// Adds a bilinear sample. Whatever is outside the picture is black.
__device__ inline void add_sample(const Picture& picture, float across, float down, float* colour) {
    for (int corner = 0; corner < 4; corner++) {
        float column = floorf(across) + corner % 2, row = floorf(down) + corner / 2;
        if (column >= 0 && column < picture.side && row >= 0 && row < picture.side) {
            float weight = (1 - fabsf(across - column)) * (1 - fabsf(down - row));
            const unsigned char* pixel = picture.pixels + (int(row) * picture.side + int(column)) * 3;
            for (int c = 0; c < 3; c++) colour[c] += weight * pixel[c];
        }
    }
}

// A thread a pixel of the output.
extern "C" __global__ void augment(const Picture* pictures, View output, unsigned size, unsigned top, unsigned left,
                                   Normalisation normalisation) {
    unsigned pixel = thread_number();
    if (pixel >= output.pixels()) return;
    unsigned y = pixel / output.width % output.height - top, x = pixel % output.width - left;
    if (y >= size || x >= size) {
        for (int c = 0; c < output.channels; c++) *output.at(pixel, c) = narrow(0.0f);
        return;
    }
    const Picture picture = pictures[pixel / (output.height * output.width)];
    // In source pixels from the centre, so that a plain picture lands on whole pixels exactly.
    int samples = picture.samples;
    float half = picture.side / 2.0f, step = float(picture.side) / (size * samples), colour[3] = {};
    for (int sample = 0; sample < samples * samples; sample++) {
        float u = (x * samples + sample % samples + 0.5f) * step - half;
        float v = (y * samples + sample / samples + 0.5f) * step - half;
        auto along = [&](const float* row) { return row[0] * u + (row[1] * v + row[2] * half + half - 0.5f); };
        add_sample(picture, along(picture.warp[0]), along(picture.warp[1]), colour);
    }
    bool is_lit = colour[0] + colour[1] + colour[2] > 0;
    for (int c = 0; c < 3; c++) {
        colour[c] /= 255 * samples * samples;
        if (picture.gamma != 1) colour[c] = __powf(colour[c], picture.gamma);
    }
    for (int c = 0; c < 3; c++) {
        const float* row = picture.matrix[c];
        float mixed = row[0] * colour[0] + row[1] * colour[1] + row[2] * colour[2] + picture.offset[c];
        float value = is_lit ? fminf(fmaxf(mixed, 0.0f), 1.0f) : 0.0f;
        value = (value - normalisation.mean[c]) / normalisation.deviation[c];
        *output.at(pixel, c) = narrow(value);
        if (output.channels > 3) *output.at(pixel, 3 + c) = narrow(value - widen(narrow(value)));
    }
}
