//! Takes the PTX out of nvcc's fat binaries.

use std::io::Read;

use warpsafe_ptx_reader::Module;

use crate::{
    device::ARCHITECTURE,
    errors::{Code, Outcome, Stop, require},
    link::Link,
};

const MAGIC: u32 = 0xba55_ed50;
const WRAPPER: u32 = 0x4662_43b1;
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";
const IS_LZ4: u64 = 0x2000;
/// The flags of PTX for one architecture or family alone, such as `90a`.
const IS_SPECIFIC: u64 = 0x30_0000;

/// The PTX of one source file.
pub(crate) struct Ptx {
    pub(crate) architecture: u32,
    /// It may be compressed.
    bytes: Vec<u8>,
}

/// The PTX in a fat binary whose architecture is nearest to ours.
fn choose(link: &Link, start: u64) -> Outcome<Option<Ptx>> {
    let [head, size] = link.words(start)?;
    require(head as u32 == MAGIC, Code::INVALID_VALUE, || "it is no fat binary".into())?;
    let (mut at, mut all) = (start + (head >> 48), Vec::new());
    let end = at.saturating_add(size);
    while at < end {
        let [head, size, _, versions, _, flags] = link.words(at)?;
        let payload = at + (head >> 32).max(1);
        if head as u16 == 1 && flags & IS_LZ4 == 0 && size <= Module::MAX_BYTES as u64 {
            all.push(((versions >> 32) as u32, payload, size, flags & IS_SPECIFIC == 0));
        }
        at = payload.saturating_add(size);
    }
    // Beside such PTX nvcc puts a portable one, which lacks the code that was meant.
    let best = all.into_iter().min_by_key(|it| (it.0.abs_diff(ARCHITECTURE), it.3));
    best.map(|(architecture, at, size, _)| {
        Ok(Ptx { architecture, bytes: link.read(at, size as usize)? })
    })
    .transpose()
}

/// The PTX in what a program hands over: a fat binary, its wrapper, or text. Separate compilation
/// gives one for each file.
pub(crate) fn read(link: &Link, start: u64) -> Outcome<Vec<Ptx>> {
    let magic = link.read(start, 4)?;
    let binaries = if magic == WRAPPER.to_le_bytes() {
        match link.words(start)? {
            [head, _, list] if head >> 32 == 2 => {
                let all = (list..).step_by(8).map(|at| link.words::<1>(at).map(|it| it[0]));
                all.take_while(|it| !matches!(it, Ok(0))).collect::<Outcome<_>>()?
            }
            [_, binary, _] => vec![binary],
        }
    } else if magic == MAGIC.to_le_bytes() {
        vec![start]
    } else if magic == b"\x7fELF" {
        Vec::new()
    } else {
        let bytes = link.string(start)?;
        return Ok(vec![Ptx { architecture: ARCHITECTURE, bytes }]);
    };
    binaries.into_iter().filter_map(|start| choose(link, start).transpose()).collect()
}

/// The texts, one after the other.
pub(crate) fn text(files: &[Ptx]) -> Outcome<Vec<u8>> {
    let mut text = Vec::new();
    for Ptx { bytes, .. } in files {
        if bytes.starts_with(ZSTD) {
            let damaged = |error: &dyn std::fmt::Display| {
                Stop::Refusal(format!("the program's PTX is damaged: {error}"))
            };
            let decoder =
                ruzstd::decoding::StreamingDecoder::new(&bytes[..]).map_err(|it| damaged(&it))?;
            decoder
                .take(Module::MAX_BYTES as u64 + 1)
                .read_to_end(&mut text)
                .map_err(|it| damaged(&it))?;
        } else {
            text.extend(bytes);
        }
        while text.pop_if(|byte| *byte == 0).is_some() {}
        text.push(b'\n');
    }
    Ok(text)
}
