// `examples/path_tracer/scene.rs` as people write it in CUDA C++: tagged structs, `int` indices,
// `__restrict__` pointers, no bounds checks, and the same random numbers.
//
// Its arguments are a file for the picture, the number of runs, the width, the samples, the sky, and
// five numbers for each shape and its material. It prints the least time in milliseconds.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

using u64 = unsigned long long;

struct Vec3 {
    float x, y, z;

    __device__ Vec3 operator+(Vec3 v) const { return {x + v.x, y + v.y, z + v.z}; }
    __device__ Vec3 operator-(Vec3 v) const { return {x - v.x, y - v.y, z - v.z}; }
    __device__ Vec3 operator-() const { return {-x, -y, -z}; }
    __device__ Vec3 operator*(Vec3 v) const { return {x * v.x, y * v.y, z * v.z}; }
    __device__ Vec3 operator*(float s) const { return {x * s, y * s, z * s}; }
    __device__ Vec3 operator/(float s) const { return *this * (1 / s); }
    __device__ float dot(Vec3 v) const { return x * v.x + y * v.y + z * v.z; }
    __device__ Vec3 unit() const { return *this / sqrtf(dot(*this)); }
    __device__ Vec3 reflected(Vec3 normal) const { return *this - normal * (2 * dot(normal)); }
};

struct Random {
    u64 state;

    __device__ static u64 mix(u64 z) {
        z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
        z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
        return z ^ (z >> 31);
    }

    __device__ Random(u64 seed, u64 stream) : state(mix(mix(seed) + (stream + 1) * 0x9E3779B97F4A7C15)) {}

    __device__ float next() {
        u64 old = state;
        state = old * 6364136223846793005 + 1442695040888963407;
        unsigned bits = ((old >> 18) ^ old) >> 27;
        return (__funnelshift_r(bits, bits, old >> 59) >> 8) * 0x1p-24f;
    }

    __device__ Vec3 on_sphere() {
        float z = 2 * next() - 1, sine, cosine;
        sincosf(6.2831855f * next(), &sine, &cosine);
        float radius = sqrtf(1 - z * z);
        return {radius * cosine, radius * sine, z};
    }
};

struct Shape {
    enum Kind { SPHERE, FLOOR } kind;
    Vec3 centre;
    float radius;

    __device__ bool hit(Vec3 origin, Vec3 direction, float& distance) const {
        if (kind == FLOOR) {
            distance = -origin.y / direction.y;
            return distance > 1e-3f;
        }
        Vec3 offset = centre - origin;
        float along = offset.dot(direction);
        float square = radius * radius - offset.dot(offset) + along * along;
        if (square < 0) return false;
        float root = sqrtf(square);
        distance = along - root > 1e-3f ? along - root : along + root;
        return distance > 1e-3f;
    }

    __device__ Vec3 normal(Vec3 point) const {
        return kind == FLOOR ? Vec3{0, 1, 0} : (point - centre) / radius;
    }
};

struct Material {
    enum Kind { MATTE, METAL, GLASS, LAMP } kind;
    Vec3 colour;
    // The roughness of metal, or the index of glass.
    float number;

    __device__ bool scatter(Vec3& direction, Vec3 normal, Random& random, Vec3& light) const {
        if (kind == MATTE) {
            direction = normal + random.on_sphere() * 0.999f;
        } else if (kind == METAL) {
            direction = direction.reflected(normal) + random.on_sphere() * number;
            if (!(direction.dot(normal) > 0)) return false;
        } else {
            bool is_entering = direction.dot(normal) < 0;
            float ratio = is_entering ? 1 / number : number, head_on = (1 - number) / (1 + number);
            if (!is_entering) normal = -normal;
            head_on *= head_on;
            float cosine = -direction.dot(normal), rest = 1 - cosine;
            float mirrored = head_on + (1 - head_on) * (rest * ((rest * rest) * (rest * rest)));
            float square = 1 - ratio * ratio * (1 - cosine * cosine);
            direction = square > 0 && random.next() >= mirrored
                            ? direction * ratio + normal * (ratio * cosine - sqrtf(square))
                            : direction.reflected(normal);
            return true;
        }
        light = light * colour;
        return true;
    }
};

__device__ Vec3 trace(const Shape* __restrict__ shapes, const Material* __restrict__ materials, int count,
                      Vec3 sky, Vec3 origin, Vec3 direction, Random& random) {
    Vec3 light{1, 1, 1};
    for (int bounce = 0; bounce < 12; ++bounce) {
        int nearest = -1;
        float least = INFINITY, distance;
        for (int i = 0; i < count; ++i) {
            if (shapes[i].hit(origin, direction, distance) && distance < least) nearest = i, least = distance;
        }
        if (nearest < 0) return light * (sky * (1 - 0.6f * direction.y));
        origin = origin + direction * least;
        const Material& material = materials[nearest];
        if (material.kind == Material::LAMP) return light * material.colour;
        if (!material.scatter(direction, shapes[nearest].normal(origin), random, light)) break;
        direction = direction.unit();
    }
    return {0, 0, 0};
}

__global__ void render(const Shape* __restrict__ shapes, const Material* __restrict__ materials, int count,
                       Vec3 sky, int width, int samples, uchar3* __restrict__ pixels) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= width * width / 2) return;
    Random random(1, i);
    Vec3 sum{0, 0, 0};
    for (int sample = 0; sample < samples; ++sample) {
        float x = (i % width + random.next()) / width - 0.5f;
        float y = 0.1f - (i / width + random.next()) / width;
        sum = sum + trace(shapes, materials, count, sky, {0, 2, -8}, Vec3{x, y, 0.9f}.unit(), random);
    }
    sum = sum / samples;
    auto byte = [](float light) { return (unsigned char)fminf(255 * sqrtf(light), 255); };
    pixels[i] = {byte(sum.x), byte(sum.y), byte(sum.z)};
}

void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    fprintf(stderr, "peer: %s\n", cudaGetErrorString(status));
    exit(1);
}

template <class T>
T* upload(const std::vector<T>& values) {
    T* data;
    check(cudaMalloc(&data, values.size() * sizeof(T)));
    check(cudaMemcpy(data, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    return data;
}

int main(int argc, char** argv) {
    int at = 2;
    auto next = [&] { return strtof(argv[at++], nullptr); };
    int runs = next(), width = next(), samples = next();
    Vec3 sky{next(), next(), next()};
    std::vector<Shape> shapes;
    std::vector<Material> materials;
    while (at < argc) {
        shapes.push_back({Shape::Kind(int(next())), {next(), next(), next()}, next()});
        materials.push_back({Material::Kind(int(next())), {next(), next(), next()}, next()});
    }
    std::vector<uchar3> picture(width * width / 2);
    auto all_shapes = upload(shapes);
    auto all_materials = upload(materials);
    auto pixels = upload(picture);

    double least = INFINITY;
    for (int run = 0; run < runs; ++run) {
        auto start = std::chrono::steady_clock::now();
        render<<<(picture.size() + 127) / 128, 128>>>(all_shapes, all_materials, shapes.size(), sky, width, samples, pixels);
        check(cudaDeviceSynchronize());
        std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
        least = std::min(least, time.count());
    }
    check(cudaMemcpy(picture.data(), pixels, picture.size() * 3, cudaMemcpyDeviceToHost));
    FILE* file = fopen(argv[1], "wb");
    if (!file || fwrite(picture.data(), 3, picture.size(), file) != picture.size() || fclose(file)) return 1;
    printf("%f\n", least);
}
