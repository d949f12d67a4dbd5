//! The comments before a kernel, which say how to run it.
//!
//! | Comment | Meaning |
//! |---|---|
//! | `launch: NAME GRID BLOCK [BYTES]` | The kernel, its sizes, and its dynamic shared memory. |
//! | `args: SPEC...` | [`Values`], `{ SPEC... }` for a struct, or `&{ SPEC... }` for a pointer to one. |
//! | `set: VARIABLE SPEC` | A variable's value before the launch. |
//! | `get: VARIABLE TYPE` | A variable that is a result. |
//! | `prints: LINE` | What `printf` writes. |
//! | `expect: KIND` | The kind of its bug. |

use std::str::SplitWhitespace;

use warpsafe::{
    Device, DeviceVec, Grid, Result,
    ptx::{Arg, Loaded, Module, PtxBackend},
};

use crate::values::Values;

#[derive(Default)]
pub(crate) struct Launch {
    pub(crate) kernel: String,
    pub(crate) prints: String,
    pub(crate) expect: String,
    sizes: String,
    arguments: String,
    set: Vec<(String, String)>,
    get: Vec<(String, String)>,
}

/// The buffers of a launch, each with what it held at first.
struct Memory<B: PtxBackend> {
    loaded: Loaded<B>,
    buffers: Vec<(Values, DeviceVec<u8, B>)>,
    random: u64,
}

/// The bytes of an argument, and the offset of each pointer in them with its buffer.
type Record = (Vec<u8>, Vec<(usize, usize)>);

impl<B: PtxBackend> Memory<B> {
    fn pointer_to(&mut self, values: Values) -> Result<Record> {
        let vector = self.loaded.device().upload(&values.bytes)?;
        self.buffers.push((values, vector));
        Ok((vec![0; 8], vec![(0, self.buffers.len() - 1)]))
    }

    fn value(&mut self, word: &str, rest: &mut SplitWhitespace<'_>) -> Result<Record> {
        match word {
            "{" => self.fields(rest),
            "&{" => {
                let (mut bytes, pointers) = self.fields(rest)?;
                for (at, buffer) in pointers {
                    let name = format!("buffer{buffer}");
                    let address = self.loaded.address_of(&name, &self.buffers[buffer].1)?;
                    bytes[at..][..8].copy_from_slice(&address.to_le_bytes());
                }
                self.pointer_to(Values { ty: "u8".into(), bytes })
            }
            spec => match Values::parse(spec, &mut self.random) {
                array if spec.contains('[') => self.pointer_to(array),
                scalar => Ok((scalar.bytes, Vec::new())),
            },
        }
    }

    /// A struct of scalars and pointers, laid out as in C.
    fn fields(&mut self, words: &mut SplitWhitespace<'_>) -> Result<Record> {
        let (mut bytes, mut pointers, mut align) = (Vec::new(), Vec::new(), 1);
        while let Some(word) = words.next().filter(|&word| word != "}") {
            let (field, inner) = self.value(word, words)?;
            align = field.len().max(align);
            bytes.resize(bytes.len().next_multiple_of(field.len()), 0);
            pointers.extend(inner.into_iter().map(|(at, buffer)| (bytes.len() + at, buffer)));
            bytes.extend(field);
        }
        bytes.resize(bytes.len().next_multiple_of(align), 0);
        Ok((bytes, pointers))
    }
}

impl Launch {
    pub(crate) fn all_in(source: &str) -> Vec<Self> {
        let mut all = Vec::<Self>::new();
        let comments = source.lines().filter_map(|line| line.strip_prefix("// ")?.split_once(": "));
        for (key, text) in comments {
            let pair = || text.split_once(' ').map(|(a, b)| (a.to_owned(), b.to_owned())).unwrap();
            match (key, all.last_mut()) {
                ("launch", _) => {
                    let (kernel, sizes) = pair();
                    all.push(Self { kernel, sizes, ..Self::default() });
                }
                ("args", Some(launch)) => launch.arguments = text.into(),
                ("set", Some(launch)) => launch.set.push(pair()),
                ("get", Some(launch)) => launch.get.push(pair()),
                ("prints", Some(launch)) => launch.prints += &format!("{text}\n"),
                ("expect", Some(launch)) => launch.expect = text.into(),
                _ => {}
            }
        }
        all
    }

    fn grid(&self) -> Grid {
        let mut words = self.sizes.split(' ');
        let [blocks, threads] = [(); 2].map(|()| {
            let mut sizes = words.next().unwrap().split(',');
            [(); 3].map(|()| sizes.next().map_or(1, |size| size.parse::<u32>().unwrap()))
        });
        Grid::new(blocks, threads).shared_bytes(words.next().map_or(0, |it| it.parse().unwrap()))
    }

    /// Gives the buffers that changed and the variables that are results, each with a name.
    pub(crate) fn run<B: PtxBackend>(
        &self,
        module: &Module,
        device: &Device<B>,
    ) -> Result<Vec<(String, Values)>> {
        let mut memory = Memory { loaded: module.load(device)?, buffers: Vec::new(), random: 0 };
        for (variable, spec) in &self.set {
            memory.loaded.set(variable, &Values::parse(spec, &mut memory.random).bytes)?;
        }
        let (mut words, mut arguments) = (self.arguments.split_whitespace(), Vec::new());
        while let Some(word) = words.next() {
            let (bytes, pointers) = memory.value(word, &mut words)?;
            let point = |it: Arg, (at, to): (_, usize)| it.with_pointer(at, &memory.buffers[to].1);
            arguments.push(pointers.into_iter().fold(Arg::bytes(bytes), point));
        }
        // SAFETY: only kernels that the simulator finds clean on these inputs go to a GPU.
        unsafe { memory.loaded.launch_unchecked(&self.kernel, self.grid(), &arguments)? };

        let mut outputs = Vec::new();
        for (number, (Values { ty, bytes: before }, vector)) in (0..).zip(memory.buffers) {
            let bytes = vector.to_vec()?;
            if bytes != before {
                outputs.push((format!("buffer{number}"), Values { ty, bytes }));
            }
        }
        for (variable, ty) in self.get.iter().cloned() {
            let bytes = memory.loaded.get(&variable)?;
            outputs.push((variable, Values { ty, bytes }));
        }
        Ok(outputs)
    }
}
