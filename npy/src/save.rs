//! Saves an array.

use std::{
    fs::File,
    io::{self, BufWriter, ErrorKind},
    path::Path,
};

use npyz::{AutoSerialize, WriteOptions, WriterBuilder};

/// Writes row-major values beside `path` and then moves them there, so that an old file is never
/// spoiled. A pipe or a device is written to, and a link is followed.
pub fn save<T: AutoSerialize>(
    path: &Path,
    shape: &[u64],
    values: impl IntoIterator<Item = T>,
) -> io::Result<()> {
    let write = |file: &File| {
        let options = WriteOptions::<T>::new().default_dtype().shape(shape);
        let mut writer = options.writer(BufWriter::new(file)).begin_nd()?;
        writer.extend(values)?;
        writer.finish()
    };
    // Opening it first refuses a file that is read-only, which renaming would get round.
    let (path, old) = match File::options().write(true).open(path) {
        Ok(old) if old.metadata()?.is_file() => (path.canonicalize()?, Some(old.metadata()?)),
        Ok(device) => return write(&device),
        Err(error) if error.kind() == ErrorKind::NotFound => (std::path::absolute(path)?, None),
        Err(error) => return Err(error),
    };
    // A temporary file would be private to its owner.
    let folder = path.parent().unwrap_or(&path);
    let new = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    write(new.as_file())?;
    if let Some(old) = old {
        new.as_file().set_permissions(old.permissions())?;
        new.as_file().sync_data()?;
    }
    new.persist(path)?;
    Ok(())
}
