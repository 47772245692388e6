//! The container in which a host program carries its GPU code.

use crate::Error;

const MAGIC: u32 = 0xba55_ed50;
const KIND_CUBIN: u16 = 2;
const ELF_MAGIC: &[u8] = b"\x7fELF";

/// Machine code for one architecture.
pub struct Image<'a> {
    /// 90 for sm_90.
    pub architecture: u32,
    /// `None` if it is compressed.
    pub cubin: Option<&'a [u8]>,
}

pub fn images(fatbin: &[u8]) -> Result<Vec<Image<'_>>, Error> {
    if u32::from_le_bytes(field(fatbin, 0)?) != MAGIC {
        return Err(Error::Fatbin("wrong magic number"));
    }
    let mut rest = slice(fatbin, u16::from_le_bytes(field(fatbin, 6)?).into(), u64::from_le_bytes(field(fatbin, 8)?))?;
    let mut images = Vec::new();
    while !rest.is_empty() {
        let header = u32::from_le_bytes(field(rest, 4)?) as usize;
        if header == 0 {
            return Err(Error::Fatbin("an entry has no header"));
        }
        let payload = slice(rest, header, u64::from_le_bytes(field(rest, 8)?))?;
        if u16::from_le_bytes(field(rest, 0)?) == KIND_CUBIN {
            let cubin = payload.starts_with(ELF_MAGIC).then_some(payload);
            images.push(Image { architecture: u32::from_le_bytes(field(rest, 28)?), cubin });
        }
        rest = &rest[header + payload.len()..];
    }
    Ok(images)
}

fn slice(bytes: &[u8], start: usize, length: u64) -> Result<&[u8], Error> {
    bytes.get(start..).and_then(|rest| rest.get(..length as usize)).ok_or(Error::Fatbin("it ends too soon"))
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> Result<[u8; N], Error> {
    Ok(slice(bytes, at, N as u64)?.try_into().expect("the slice has N bytes"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn fatbin_of(payload: &[u8]) -> Vec<u8> {
        let size = payload.len() as u32;
        let words = [MAGIC, 16 << 16 | 1, size + 32, 0, KIND_CUBIN.into(), 32, size, 0, 0, 0, 0, 90];
        [words.map(u32::to_le_bytes).concat().as_slice(), payload].concat()
    }

    #[test]
    fn finds_the_cubin() {
        let fatbin = fatbin_of(b"\x7fELF....");
        let found = images(&fatbin).unwrap();
        assert_eq!((found.len(), found[0].architecture, found[0].cubin), (1, 90, Some(&b"\x7fELF...."[..])));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_cut_fatbin_is_an_error(length in 0..56usize, at in 0..56usize, byte: u8) {
            let mut fatbin = fatbin_of(b"\x7fELF....");
            prop_assert!(images(&fatbin[..length]).is_err());
            fatbin[at] = byte;
            prop_assert!(images(&fatbin).map_or(true, |found| found.len() <= 1));
        }
    }
}
