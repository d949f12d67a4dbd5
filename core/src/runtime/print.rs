//! `println!` in a kernel. Threads record numbers, and the host formats them.
//!
//! Unless the backend prints by itself, the kernel gets one more buffer, the log, of 64-bit words.
//! The first counts the words that were claimed. Each record is a format's number and its values.

use std::{
    any::TypeId,
    slice,
    sync::{Arc, PoisonError},
};

use parking_lot::Mutex;

use super::{Allocation, Bindings, Compiled, Extent, Purpose, Runtime, Span};
use crate::{Element, Result, element::from_bits, ir::HostFunction};

/// A record is kept if it starts below this word.
pub(crate) const LOG_WORDS: usize = 1 << 20;
/// The most numbers in a record.
pub(crate) const MOST_VALUES: usize = 4096;

const WORD: usize = size_of::<u64>();
const CUT: &str = "\n[the output was cut off after 2^20 values]\n";

/// How one `println!` makes its text.
#[derive(Clone)]
pub(crate) struct Format {
    pub(crate) number: usize,
    pub(crate) text: HostFunction<String>,
    values: usize,
    source: (usize, TypeId),
}

/// Each that was ever traced, so at most one for each `println!` in the program's code. A closure
/// gets the same one at every launch, or it would be a new kernel each time.
static FORMATS: Mutex<Vec<Format>> = Mutex::new(Vec::new());

impl Format {
    pub(crate) fn of<T: Element>(text: fn(T) -> String) -> Self {
        let (mut formats, source) = (FORMATS.lock(), (text as usize, TypeId::of::<T>()));
        let number = formats.iter().position(|known| known.source == source).unwrap_or_else(|| {
            let (number, values) = (formats.len(), T::LAYOUT.leaves().len());
            let text = HostFunction::new("text", move |bits| text(from_bits(bits)));
            formats.push(Self { number, text, values, source });
            number
        });
        formats[number].clone()
    }
}

/// Launches a kernel that prints, waits for it, and passes its text on, also after a fault.
pub(crate) fn run(
    runtime: &Arc<Runtime>,
    compiled: &Arc<Compiled>,
    bindings: &Bindings,
    extent: Extent,
    output: Option<&mut String>,
) -> Result<()> {
    runtime.refuse_in_recording("a kernel that prints")?;
    let (result, text) = if runtime.backend.capabilities().prints {
        let text = std::sync::Mutex::default();
        let result = runtime.run(compiled, bindings, extent, Some(&text));
        (result, text.into_inner().unwrap_or_else(PoisonError::into_inner))
    } else {
        let (log, mut bindings) = (Log::new(runtime)?, bindings.clone());
        bindings.push_hidden(log.0.clone());
        let result = runtime.run(compiled, &bindings, extent, None);
        match log.text() {
            Ok(text) => (result, text),
            Err(error) => return result.and(Err(error)),
        }
    };
    match output {
        Some(output) => output.push_str(&text),
        // A test harness captures only what goes through this macro.
        None => print!("{text}"),
    }
    result
}

struct Log(Span);

impl Log {
    fn new(runtime: &Arc<Runtime>) -> Result<Self> {
        let len = 1 + LOG_WORDS + MOST_VALUES;
        let allocation = Allocation::new(runtime, (len * WORD) as u128, Purpose::Data)?;
        // The count, and the room for the last record, which a full log reads whether used or not.
        for words in [0..1, 1 + LOG_WORDS..len] {
            // SAFETY: the buffer is new.
            unsafe { runtime.fill(&Span::new(u64::LAYOUT, allocation.clone(), words, len), 0)? };
        }
        Ok(Self(Span::new(u64::LAYOUT, allocation, 0..len, len)))
    }

    /// The first words, whether or not the launch faulted.
    fn words(&self, len: usize) -> Result<Vec<u64>> {
        let mut words = vec![0_u64; len.min(self.0.len)];
        let bytes = size_of_val(&words[..]);
        // SAFETY: both are this long, only this thread knows the log, and any bytes are words.
        unsafe {
            let to = slice::from_raw_parts_mut(words.as_mut_ptr().cast(), bytes);
            self.0.allocation.runtime.download_any(&self.0, to)?;
        }
        Ok(words)
    }

    fn text(&self) -> Result<String> {
        let claimed = self.words(1)?[0] as usize;
        let (words, formats) = (self.words(claimed.saturating_add(1))?, FORMATS.lock().clone());
        let (records, mut next, mut text) = (&words[1..], 0, String::new());
        while next < claimed.min(LOG_WORDS)
            && let Some(format) = formats.get(records[next] as usize)
            && let Some(values) = records[next + 1..].get(..format.values)
        {
            text += &format.text.call(values);
            next += 1 + values.len();
        }
        Ok(if next < claimed { text + CUT } else { text })
    }
}
