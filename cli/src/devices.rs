//! `warpsafe devices`.

use warpsafe::{Backend, Simulator, backend::Capabilities};

/// A backend's description, or why it has none.
type Answer = Result<Capabilities, String>;

fn answer(backend: warpsafe::Result<impl Backend>) -> Answer {
    backend.map(|backend| backend.capabilities().clone()).map_err(|error| error.to_string())
}

#[cfg(not(all(feature = "cpu", feature = "cuda", feature = "vulkan")))]
fn left_out(feature: &str) -> Vec<Answer> {
    vec![Err(format!(
        "the {feature} backend is not available: built without `--features {feature}`"
    ))]
}

/// Every GPU, or why there is none.
#[cfg(feature = "cuda")]
fn gpus() -> Vec<Answer> {
    let open = |ordinal| answer(warpsafe::Cuda::with_ordinal(ordinal));
    std::iter::once(open(0)).chain((1..).map(open).take_while(Result::is_ok)).collect()
}

/// Each backend with its limits.
pub(crate) fn describe() -> String {
    let mut answers = vec![answer(Ok(Simulator::default()))];
    #[cfg(feature = "cpu")]
    answers.push(answer(warpsafe::Cpu::new()));
    #[cfg(not(feature = "cpu"))]
    answers.extend(left_out("cpu"));
    #[cfg(feature = "cuda")]
    answers.extend(gpus());
    #[cfg(not(feature = "cuda"))]
    answers.extend(left_out("cuda"));
    // With none, the first says why.
    #[cfg(feature = "vulkan")]
    answers.extend(
        (0..warpsafe::Vulkan::count().max(1)).map(warpsafe::Vulkan::with_ordinal).map(answer),
    );
    #[cfg(not(feature = "vulkan"))]
    answers.extend(left_out("vulkan"));

    let sizes = |[x, y, z]: [u32; 3]| format!("{x} x {y} x {z}");
    let describe = |answer: Answer| match answer {
        Err(reason) => format!("{reason}\n"),
        Ok(Capabilities { name, limits, warp_size, .. }) => {
            let rows = [
                ("lanes of a warp", warp_size.to_string()),
                ("threads in a block", limits.block_threads.to_string()),
                ("block size", sizes(limits.block_size)),
                ("grid size", sizes(limits.grid_size)),
                ("shared memory of a block", format!("{} bytes", limits.shared_bytes)),
                ("local memory of a thread", format!("{} bytes", limits.local_bytes)),
            ];
            format!("{name}\n{}", rows.map(|(what, most)| format!("  {what:26}{most}\n")).concat())
        }
    };
    Vec::from_iter(answers.into_iter().map(describe)).join("\n")
}
