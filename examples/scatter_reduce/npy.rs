//! NumPy files to and from tensors. Every error names its file.

use std::{error::Error, fmt::Display, fs::File, io, path::Path};

use npyz::{AutoSerialize, DType, Deserialize, NpyFile, NpyHeader};
use warpsafe::{Summable, prelude::*};
use warpsafe_npy::{read_data, read_header};

use crate::Result;

/// A file that has been read whole.
pub(crate) struct Array<'a> {
    path: &'a Path,
    header: NpyHeader,
    dtype: String,
    data: Vec<u8>,
}

impl<'a> Array<'a> {
    pub(crate) fn open(path: &'a Path) -> Result<Self> {
        let mut file = File::open(path).map_err(|error| about(path, error))?;
        let header = read_header(&mut file).map_err(|error| about(path, error))?;
        let DType::Plain(plain) = header.dtype() else {
            return Err(about(path, "it holds records, not numbers"));
        };
        let dtype = format!("{}{}", plain.type_char().to_str(), plain.size_field());

        let mut data = Vec::new();
        read_data(file, plain.size_field(), header.shape(), &mut data)
            .map_err(|it| about(path, it))?;
        Ok(Self { path, header, dtype, data })
    }

    /// NumPy's code for the type, without the byte order: `f4` is `f32`.
    pub(crate) fn dtype(&self) -> &str {
        &self.dtype
    }

    /// NumPy's name for the type, or else its code.
    pub(crate) fn dtype_name(&self) -> String {
        let (kind, bytes) = self.dtype.split_at(1);
        match (kind, bytes.parse::<u8>().map(|bytes| 8 * u32::from(bytes))) {
            ("b", _) => "bool".into(),
            ("u", Ok(bits)) => format!("uint{bits}"),
            ("i", Ok(bits)) => format!("int{bits}"),
            ("f", Ok(bits)) => format!("float{bits}"),
            ("c", Ok(bits)) => format!("complex{bits}"),
            _ => self.header.dtype().descr(),
        }
    }

    pub(crate) fn wrong_dtype(&self, wanted: &str) -> Box<dyn Error> {
        about(self.path, format_args!("its dtype is {}, but must be {wanted}", self.dtype_name()))
    }

    /// Reads elements of type `Stored`. They keep the file's order, which becomes the strides.
    pub(crate) fn upload<Stored: Deserialize, T: Summable + From<Stored>>(
        &self,
        device: &Device,
    ) -> Result<Tensor<DeviceVec<T>>> {
        let upload = || -> Result<_> {
            let stored = NpyFile::with_header(self.header.clone(), &self.data[..]).data()?;
            let values: Vec<T> =
                stored.map(|it: io::Result<Stored>| it.map(T::from)).collect::<io::Result<_>>()?;
            let [shape, strides] = [self.header.shape(), self.header.strides()]
                .map(|sizes| sizes.iter().map(|&size| size as usize).collect::<Vec<_>>());
            Ok(Tensor::strided(device.upload(&values)?, &shape, &strides, 0)?)
        };
        upload().map_err(|error| about(self.path, error))
    }
}

/// Writes row-major values. If it fails, whatever was at `path` is as it was.
pub(crate) fn save<T: AutoSerialize>(path: &Path, shape: &[usize], values: Vec<T>) -> Result {
    let shape: Vec<u64> = shape.iter().map(|&size| size as u64).collect();
    warpsafe_npy::save(path, &shape, values)
        .map_err(|error| about(path, format_args!("cannot write it: {error}")))
}

fn about(path: &Path, error: impl Display) -> Box<dyn Error> {
    format!("{}: {error}", path.display()).into()
}
