//! NumPy's array headers, in terms of HLO's element types.

use std::io::{self, Read, Write};

use gantry_hlo::ElementType::{self, *};
use gantry_hlo::Literal;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

use super::container::{Header, Stored};

/// The types that NumPy has, with its code and its name for each.
const TYPES: [(ElementType, TypeChar, &str); 14] = [
    (Pred, TypeChar::Bool, "bool"),
    (S8, TypeChar::Int, "int8"),
    (S16, TypeChar::Int, "int16"),
    (S32, TypeChar::Int, "int32"),
    (S64, TypeChar::Int, "int64"),
    (U8, TypeChar::Uint, "uint8"),
    (U16, TypeChar::Uint, "uint16"),
    (U32, TypeChar::Uint, "uint32"),
    (U64, TypeChar::Uint, "uint64"),
    (F16, TypeChar::Float, "float16"),
    (F32, TypeChar::Float, "float32"),
    (F64, TypeChar::Float, "float64"),
    (C64, TypeChar::Complex, "complex64"),
    (C128, TypeChar::Complex, "complex128"),
];

/// `None` for a type that NumPy lacks.
pub(super) fn numpy_name(element: ElementType) -> Option<&'static str> {
    TYPES.iter().find(|(known, ..)| *known == element).map(|&(.., name)| name)
}

pub(super) fn read_header(reader: impl Read) -> io::Result<Header> {
    let header = NpyHeader::from_reader(reader)?;
    let not_numbers = || {
        io::Error::other(format!(
            "its NumPy type {} is not one of HLO's\n\
             help: save each array on its own, as in numpy.savez(path, *jax.tree.leaves(arguments))",
            header.dtype().descr()
        ))
    };
    let DType::Plain(plain) = header.dtype() else { return Err(not_numbers()) };
    let (code, size) = (plain.type_char(), plain.size_field());
    let element = match TYPES.iter().find(|&&(element, known, _)| known == code && element.bytes() == size) {
        Some(&(element, ..)) => Stored::Typed(element),
        None if code == TypeChar::RawData => Stored::Raw(size),
        None => return Err(not_numbers()),
    };
    Ok(Header {
        element,
        dims: header.shape().to_vec(),
        fortran_order: header.order() == Order::Fortran,
        big_endian: plain.endianness() == Endianness::Big,
    })
}

pub(super) fn write(mut writer: impl Write, literal: &Literal) -> io::Result<()> {
    // A token has no data, and JAX passes it as an empty array of Booleans.
    let (element, dims) = match literal.shape().element {
        Token => (Pred, &[0][..]),
        element => (element, literal.shape().dims.as_slice()),
    };
    let code = TYPES.iter().find(|(known, ..)| *known == element).map_or(TypeChar::RawData, |&(_, code, _)| code);
    let order = if element.bytes() == 1 || code == TypeChar::RawData { '|' } else { '<' };
    let plain = format!("{order}{}{}", code.to_str(), element.bytes()).parse().map_err(io::Error::other)?;
    WriteOptions::new_header_only().dtype(DType::Plain(plain)).shape(dims).writer(&mut writer).write_header_only()?;
    writer.write_all(literal.bytes())
}
