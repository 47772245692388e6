// The sequences of cuRAND's device generators, over several calls of uneven sizes.
#include "buffer.h"

#include <curand.h>

namespace {

void sequences(curandRngType_t type) {
    const bool is_quasi = type >= CURAND_RNG_QUASI_DEFAULT, is_wide = type >= CURAND_RNG_QUASI_SOBOL64;
    const auto named = [&](const char *name) { return numbered(name, {type}); };
    curandGenerator_t generator;
    show(named("create"), curandCreateGenerator(&generator, type));
    show(named("seed"), curandSetPseudoRandomGeneratorSeed(generator, 1234));
    show(named("dimensions"), curandSetQuasiRandomGeneratorDimensions(generator, 2));
    Buffer bits(CUDA_R_32I, 20000, 1), singles(CUDA_R_32F, 20000, 2), doubles(CUDA_R_64F, 20000, 3);
    // MTGP32's normal numbers have the precision of singles.
    doubles.coarse_tolerance = type == CURAND_RNG_PSEUDO_MTGP32 ? 2e-5 : 0;
    if (is_wide) {
        show(named("long bits"), curandGenerateLongLong(generator, bits, 5002), bits);
    } else {
        show(named("bits"), curandGenerate(generator, bits, 10002), bits);
    }
    show(named("uniform"), curandGenerateUniform(generator, singles, 9998), singles);
    show(named("normal"), curandGenerateNormal(generator, singles, 5000, 1, 2), singles);
    show(named("uniform double"), curandGenerateUniformDouble(generator, doubles, 102), doubles);
    show(named("normal double"), curandGenerateNormalDouble(generator, doubles, 9000, -1, 3), doubles);
    show(named("log-normal"), curandGenerateLogNormal(generator, singles, 20, 0, 0.5), singles);
    show(named("log-normal double"), curandGenerateLogNormalDouble(generator, doubles, 20, 0, 0.5), doubles);
    show(named("Poisson"), curandGeneratePoisson(generator, bits, 20000, 4.5), bits);
    show(named("odd count"), curandGenerateNormal(generator, singles, 3, 0, 1), singles);
    show(named("offset"), curandSetGeneratorOffset(generator, 77));
    show(named("after the offset"), curandGenerateUniform(generator, singles, 20000), singles);
    if (!is_quasi && type != CURAND_RNG_PSEUDO_MT19937) {
        curandSetPseudoRandomGeneratorSeed(generator, 99);
        // After a new seed, MTGP32's generators for the host and the device go on from different places.
        if (type != CURAND_RNG_PSEUDO_MTGP32) {
            show(named("another seed"), curandGenerateUniform(generator, singles, 20000), singles);
        }
        curandDestroyGenerator(generator);
        curandCreateGenerator(&generator, type);
        show(named("legacy ordering"), curandSetGeneratorOrdering(generator, CURAND_ORDERING_PSEUDO_LEGACY));
        show(named("in that ordering"), curandGenerateUniform(generator, singles, 20000), singles);
    }
    show(named("destroy"), curandDestroyGenerator(generator));
}

}  // namespace

int main() {
    for (auto type : {CURAND_RNG_PSEUDO_DEFAULT, CURAND_RNG_PSEUDO_PHILOX4_32_10, CURAND_RNG_PSEUDO_MRG32K3A,
                      CURAND_RNG_PSEUDO_MTGP32, CURAND_RNG_PSEUDO_MT19937, CURAND_RNG_QUASI_SOBOL32,
                      CURAND_RNG_QUASI_SCRAMBLED_SOBOL64}) {
        sequences(type);
    }
    curandGenerator_t generator;
    float on_host[4];
    show("bad type", curandCreateGenerator(&generator, curandRngType_t(5)));
    curandCreateGeneratorHost(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10);
    const int status = curandGenerateUniform(generator, on_host, 4);
    show("host generator", status, on_host[0], on_host[3]);
    curandDestroyGenerator(generator);
}
