//! The header of a safetensors file, in terms of HLO's element types.

use std::io::{self, Read};

use gantry_hlo::ElementType;
use safetensors::Dtype;
use safetensors::tensor::Metadata;

use super::container::{Entry, Header, Stored};

pub(super) fn entries(mut file: impl Read) -> io::Result<Vec<Entry>> {
    let mut length = [0; 8];
    file.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    let metadata: Metadata = serde_json::from_reader(file.take(length))
        .map_err(|error| io::Error::other(format!("its safetensors header is damaged ({error})")))?;
    let mut tensors: Vec<_> = metadata.tensors().into_iter().collect();
    tensors.sort_by(|a, b| a.0.cmp(&b.0));
    let entries = tensors.into_iter().map(|(name, tensor)| {
        let element = element_type(tensor.dtype)
            .ok_or_else(|| io::Error::other(format!("{name}: arrays of {:?} cannot be read", tensor.dtype)))?;
        let dims = tensor.shape.iter().map(|&extent| extent as u64).collect();
        let header = Header { element: Stored::Typed(element), dims, fortran_order: false, big_endian: false };
        Ok(Entry { name, header, position: (8 + length).saturating_add(tensor.data_offsets.0 as u64) })
    });
    entries.collect()
}

fn element_type(dtype: Dtype) -> Option<ElementType> {
    Some(match dtype {
        Dtype::BOOL => ElementType::Pred,
        Dtype::I8 => ElementType::S8,
        Dtype::I16 => ElementType::S16,
        Dtype::I32 => ElementType::S32,
        Dtype::I64 => ElementType::S64,
        Dtype::U8 => ElementType::U8,
        Dtype::U16 => ElementType::U16,
        Dtype::U32 => ElementType::U32,
        Dtype::U64 => ElementType::U64,
        Dtype::F8_E4M3 => ElementType::F8E4M3FN,
        Dtype::F8_E5M2 => ElementType::F8E5M2,
        Dtype::F8_E8M0 => ElementType::F8E8M0FNU,
        Dtype::F16 => ElementType::F16,
        Dtype::BF16 => ElementType::BF16,
        Dtype::F32 => ElementType::F32,
        Dtype::F64 => ElementType::F64,
        Dtype::C64 => ElementType::C64,
        _ => return None,
    })
}
