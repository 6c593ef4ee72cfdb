//! Checks and unpacks the archive of a module.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::Path;

use md5::{Digest, Md5};
use reqwest::Url;
use ring::digest;

use crate::files::at;
use crate::{Attempt, package};

const MAX_UNPACKED_BYTES: u64 = 2 << 30;
const MAX_ENTRIES: usize = 100_000;

#[derive(Clone, Copy)]
enum Format {
    Zip,
    Tar,
    TarGzip,
    TarBzip2,
    TarXz,
}

const EXTENSIONS: [(&str, Format); 8] = [
    ("zip", Format::Zip),
    ("tar", Format::Tar),
    ("tar.gz", Format::TarGzip),
    ("tgz", Format::TarGzip),
    ("tar.bz2", Format::TarBzip2),
    ("tbz2", Format::TarBzip2),
    ("tar.xz", Format::TarXz),
    ("txz", Format::TarXz),
];

/// What a URL says about the archive that it leads to.
pub(super) struct Archive {
    format: Format,
    /// `ALGORITHM:HEX`, or the digits alone.
    checksum: Option<String>,
}

impl Archive {
    /// Takes the parameters `archive` and `checksum` out of `url`. `None` if it is no archive.
    pub fn take_from(url: &mut Url) -> Attempt<Option<Self>> {
        let parameter = |name: &str| {
            url.query_pairs()
                .find(|(it, _)| it == name)
                .map(|(_, it)| it.into_owned())
        };
        let named = parameter("archive");
        let checksum = parameter("checksum");
        // The other parameters keep their spelling, since a signature may cover it.
        let others = url.query().unwrap_or_default().split('&');
        let others =
            others.filter(|it| !it.starts_with("archive=") && !it.starts_with("checksum="));
        let query = others.collect::<Vec<_>>().join("&");
        url.set_query(Some(&*query).filter(|query| !query.is_empty()));
        let is_meant = |(extension, _): &(&str, Format)| match &named {
            Some(named) => named == extension,
            None => url.path().ends_with(&format!(".{extension}")),
        };
        match (EXTENSIONS.into_iter().find(is_meant), named) {
            (Some((_, format)), _) => Ok(Some(Self { format, checksum })),
            (None, None) if checksum.is_none() => Ok(None),
            (None, _) => Err("The archive must be zip, tar, tar.gz, tar.bz2 or tar.xz.".to_owned()),
        }
    }

    /// Unpacks `file` into an empty directory, and removes it.
    pub fn unpack(&self, file: &Path, into: &Path) -> Attempt<()> {
        if let Some(checksum) = &self.checksum {
            verify(&fs::read(file).map_err(at(file))?, checksum)?;
        }
        let packed = BufReader::new(File::open(file).map_err(at(file))?);
        let untar = |reader: &mut dyn Read| {
            unpack_tar(reader, into)
                .map_err(|error| format!("Its archive cannot be unpacked: {error}."))
        };
        match self.format {
            Format::Zip => package::unzip(file, into, |_| false),
            Format::Tar => untar(&mut { packed }),
            Format::TarGzip => untar(&mut flate2::bufread::MultiGzDecoder::new(packed)),
            Format::TarBzip2 => untar(&mut bzip2::bufread::MultiBzDecoder::new(packed)),
            Format::TarXz => untar(&mut lzma_rust2::XzReader::new(packed, true)),
        }?;
        fs::remove_file(file).map_err(at(file))
    }
}

fn unpack_tar(reader: &mut dyn Read, into: &Path) -> io::Result<()> {
    let mut room = MAX_UNPACKED_BYTES;
    for (count, entry) in tar::Archive::new(reader).entries()?.enumerate() {
        let mut entry = entry?;
        let left = room
            .checked_sub(entry.size())
            .filter(|_| count < MAX_ENTRIES);
        let too_large = || {
            format!(
                "it is over {} GiB or {MAX_ENTRIES} files",
                MAX_UNPACKED_BYTES >> 30
            )
        };
        room = left.ok_or_else(|| io::Error::other(too_large()))?;
        // A folder is made along with its files, so that its own mode cannot lock them out.
        if !entry.header().entry_type().is_dir() && !entry.unpack_in(into)? {
            return Err(io::Error::other("a file in it leads out of its folder"));
        }
    }
    Ok(())
}

fn verify(bytes: &[u8], checksum: &str) -> Attempt<()> {
    let expected = checksum
        .rsplit(':')
        .next()
        .unwrap_or_default()
        .to_lowercase();
    let with = |algorithm| hex::encode(digest::digest(algorithm, bytes));
    let actual = match expected.len() {
        32 => hex::encode(Md5::digest(bytes)),
        40 => with(&digest::SHA1_FOR_LEGACY_USE_ONLY),
        64 => with(&digest::SHA256),
        128 => with(&digest::SHA512),
        _ => {
            return Err(
                "Write its checksum as sha256:HEX, or with sha512, sha1 or md5.".to_owned(),
            );
        }
    };
    if actual != expected {
        return Err(format!(
            "Its checksum is {actual}, and not the one in its address."
        ));
    }
    Ok(())
}
