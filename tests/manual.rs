//! The code in the manual, as tests.

#[cfg(all(doctest, feature = "simulator"))]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(all(doctest, feature = "simulator"))]
#[doc = include_str!("../docs/kernel-language.md")]
struct KernelLanguage;

#[cfg(all(doctest, any(feature = "cpu", feature = "simulator")))]
#[doc = include_str!("../docs/tensor-cores.md")]
struct TensorCores;

#[cfg(all(doctest, any(feature = "cpu", feature = "simulator")))]
#[doc = include_str!("../docs/algorithms.md")]
struct Algorithms;

#[cfg(all(doctest, any(feature = "cpu", feature = "simulator")))]
#[doc = include_str!("../docs/scatter-reduce.md")]
struct ScatterReduce;

#[cfg(all(doctest, feature = "cpu", feature = "simulator"))]
#[doc = include_str!("../docs/backends.md")]
struct Backends;

#[cfg(all(doctest, any(feature = "cpu", feature = "simulator")))]
#[doc = include_str!("../docs/no-waits.md")]
struct NoWaits;

#[cfg(all(doctest, feature = "cpu"))]
#[doc = include_str!("../docs/interop.md")]
struct Interop;

#[cfg(all(doctest, feature = "simulator"))]
#[doc = include_str!("../docs/vulkan.md")]
struct Vulkan;

#[cfg(all(doctest, feature = "simulator"))]
#[doc = include_str!("../docs/race-detection.md")]
struct RaceDetection;

#[cfg(all(doctest, feature = "simulator"))]
#[doc = include_str!("../docs/check-cuda.md")]
struct CheckCuda;
