//! Copies and memsets.

use super::{Handled, devices::check_device, int};
use crate::{
    call::Call,
    errors::{Code, Outcome, lacks, require},
    transfer::{Side, Source, Transfer},
};

/// The place of an element in a `cudaPitchedPtr`, from its pitch and its rows in a layer.
pub(super) fn pitched(start: u64, [pitch, rows]: [u64; 2], [x, y, z]: [u64; 3]) -> Side {
    let layer = pitch.saturating_mul(rows);
    let offset = x.saturating_add(y.saturating_mul(pitch)).saturating_add(z.saturating_mul(layer));
    Side { start: start.saturating_add(offset), pitches: [pitch, layer] }
}

/// The pointer of one end of a driver's copy, from its type of memory and its two pointers.
fn pointer(kind: u64, host: u64, device: u64) -> Outcome<u64> {
    match int(kind) {
        1 => Ok(host),
        3 => lacks("a copy of a CUDA array by the driver"),
        _ => Ok(device),
    }
}

impl Call<'_> {
    /// Checks a copy against a `cudaMemcpyKind`: what that calls the device's cannot be pageable.
    pub(super) fn directed(&mut self, transfer: Transfer, kind: u64) -> Outcome<Transfer> {
        require(int(kind) <= 4, Code::INVALID_DIRECTION, || {
            format!("there is no kind of copy {}", int(kind))
        })?;
        if !transfer.extent.contains(&0) {
            for (place, (bit, what)) in
                self.places(&transfer)?.into_iter().zip([(1, "destination"), (2, "source")])
            {
                require(place.is_some() || kind & bit == 0, Code::INVALID_VALUE, || {
                    format!(
                        "the {what} is the host's memory, but the kind of copy says the device's"
                    )
                })?;
            }
        }
        Ok(transfer)
    }

    /// The copy of a `cudaMemcpy3DParms`, or of a `CUDA_MEMCPY3D`.
    pub(super) fn copy_3d(&mut self, parameters: u64) -> Outcome<Transfer> {
        if self.in_driver() {
            let words: [u64; 25] = self.link.words(parameters)?;
            let [from, to] = [0, 11].map(|at| {
                let [x, y, z, _, kind, host, device, _, _, pitch, rows] =
                    std::array::from_fn(|n| words[at + n]);
                pointer(kind, host, device).map(|start| pitched(start, [pitch, rows], [x, y, z]))
            });
            return Ok(Transfer {
                to: to?,
                from: Source::Memory(from?),
                extent: [words[22], words[23], words[24]],
            });
        }
        let words: [u64; 20] = self.link.words(parameters)?;
        // With an array at either end, widths count its texels.
        let array = [words[0], words[8]].into_iter().find(|&it| it != 0);
        let unit = array.map_or(Ok(1), |it| self.array(it).map(|it| it.sampling.texel_bytes()))?;
        let extent = [words[16].saturating_mul(unit), words[17], words[18]];
        let [from, to] = [0, 8].map(|at| match std::array::from_fn(|n| words[at + n]) {
            [0, x, y, z, start, pitch, _, rows] => Ok(pitched(start, [pitch, rows], [x, y, z])),
            [array, x, y, z, ..] => self.in_array(array, [x.saturating_mul(unit), y, z], extent),
        });
        self.directed(Transfer { to: to?, from: Source::Memory(from?), extent }, words[19])
    }

    /// The address of some bytes of a variable.
    fn in_symbol(&mut self, symbol: u64, offset: u64, bytes: u64) -> Outcome<u64> {
        let [start, size] = self.symbol(symbol)?;
        let end = offset.saturating_add(bytes);
        require(end <= size, Code::INVALID_VALUE, || {
            format!("it copies bytes {offset}..{end} of a variable of {size}")
        })?;
        Ok(start + offset)
    }

    pub(super) fn copy_call(&mut self) -> Handled {
        let [a, b, c, d, e, f, g, h, i, j, k, l, m, _] = self.request.arguments;
        let name = self.name.trim_end_matches("Async");
        let size = [("8", 1), ("16", 2), ("32", 4)]
            .into_iter()
            .find(|it| name.ends_with(it.0))
            .map_or(1, |it| it.1);
        let (transfer, stream) = match name {
            "cudaMemcpy" => (self.directed(Transfer::copy(a, b, c), d)?, e),
            "cuMemcpy" => (Transfer::copy(a, b, c), d),
            "cuMemcpyHtoD" => (self.directed(Transfer::copy(a, b, c), 1)?, d),
            "cuMemcpyDtoH" => (self.directed(Transfer::copy(a, b, c), 2)?, d),
            "cuMemcpyDtoD" => (self.directed(Transfer::copy(a, b, c), 3)?, d),
            "cudaMemcpyPeer" => check_device(b | d).map(|()| (Transfer::copy(a, c, e), f))?,
            "cudaMemcpyToSymbol" | "cudaMemcpyFromSymbol" => {
                let (is_upload, kind) = (name.contains("To"), int(e));
                require(
                    kind > 2 || kind == if is_upload { 1 } else { 2 },
                    Code::INVALID_DIRECTION,
                    || "the kind of copy takes the variable for the host's".into(),
                )?;
                let [to, from] = if is_upload {
                    [self.in_symbol(a, d, c)?, b]
                } else {
                    [a, self.in_symbol(b, d, c)?]
                };
                (self.directed(Transfer::copy(to, from, c), e)?, f)
            }
            "cudaMemcpy2D" => {
                let transfer = Transfer {
                    to: Side::rows(a, b),
                    from: Source::Memory(Side::rows(c, d)),
                    extent: [e, f, 1],
                };
                (self.directed(transfer, g)?, h)
            }
            "cudaMemcpy2DToArray" => {
                let (from, extent) = (Source::Memory(Side::rows(d, e)), [f, g, 1]);
                (
                    self.directed(
                        Transfer { to: self.in_array(a, [b, c, 0], extent)?, from, extent },
                        h,
                    )?,
                    i,
                )
            }
            "cudaMemcpy2DFromArray" => {
                let (from, extent) =
                    (Source::Memory(self.in_array(c, [d, e, 0], [f, g, 1])?), [f, g, 1]);
                (self.directed(Transfer { to: Side::rows(a, b), from, extent }, h)?, i)
            }
            "cudaMemcpyToArray" => (
                self.directed(Transfer::copy(self.in_array(a, [b, c, 0], [0; 3])?.start, d, e), f)?,
                g,
            ),
            "cudaMemcpyFromArray" => (
                self.directed(Transfer::copy(a, self.in_array(b, [c, d, 0], [0; 3])?.start, e), f)?,
                g,
            ),
            "cudaMemcpy3D" | "cuMemcpy3D" => (self.copy_3d(a)?, b),
            "cuMemcpy2D" | "cuMemcpy2DUnaligned" => {
                let words: [u64; 16] = self.link.words(a)?;
                let [from, to] = [0, 7].map(|at| {
                    let [x, y, kind, host, device, _, pitch] =
                        std::array::from_fn(|n| words[at + n]);
                    pointer(kind, host, device).map(|start| pitched(start, [pitch, 0], [x, y, 0]))
                });
                (
                    Transfer {
                        to: to?,
                        from: Source::Memory(from?),
                        extent: [words[14], words[15], 1],
                    },
                    b,
                )
            }
            "cudaMemset" | "cuMemsetD8" | "cuMemsetD16" | "cuMemsetD32" => {
                (Transfer::fill(Side::rows(a, 0), b, size, [c, 1, 1]), d)
            }
            "cudaMemset2D" | "cuMemsetD2D8" | "cuMemsetD2D16" | "cuMemsetD2D32" => {
                (Transfer::fill(Side::rows(a, b), c, size, [d, e, 1]), f)
            }
            "cudaMemset3D" => {
                let (start, pitch, _, rows) = (g, h, i, j);
                (Transfer::fill(pitched(start, [pitch, rows], [0; 3]), a, 1, [k, l, m]), b)
            }
            _ => return Ok(None),
        };
        self.submit(transfer, self.if_async(stream)).map(Some)
    }
}
