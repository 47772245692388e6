//! cuBLASLt. A descriptor comes as the values of its attributes, by their numbers.

use crate::Refusal;
use crate::blas::precision::Compute;
use crate::blas::{Transposition, invalid, not_supported};
use crate::element::{Format, Type};
use crate::message::{Decoded, Pointee, Reader};
use crate::operand::{Batch, Operand, Scalar};
use crate::operations::{Activation, BiasGradient, Epilogue, Product, Sum};
use std::sync::Arc;

/// As in `stand-in/cublas_lt.cpp`.
const ATTRIBUTES: usize = 64;
type Descriptor = [u64; ATTRIBUTES];
const SINGLE: Type = Type::real(Format::F32);

/// `cublasLtMatmulDescAttributes_t`
mod matmul {
    pub const COMPUTE_TYPE: usize = 0;
    pub const SCALE_TYPE: usize = 1;
    pub const POINTER_MODE: usize = 2;
    pub const TRANSA: usize = 3;
    pub const TRANSB: usize = 4;
    pub const TRANSC: usize = 5;
    pub const EPILOGUE: usize = 7;
    pub const BIAS_POINTER: usize = 8;
    pub const BIAS_BATCH_STRIDE: usize = 10;
    pub const AUX_POINTER: usize = 11;
    pub const AUX_LD: usize = 12;
    pub const AUX_BATCH_STRIDE: usize = 13;
    pub const ALPHA_VECTOR_BATCH_STRIDE: usize = 14;
    pub const A_SCALE_POINTER: usize = 17;
    pub const B_SCALE_POINTER: usize = 18;
    pub const C_SCALE_POINTER: usize = 19;
    pub const D_SCALE_POINTER: usize = 20;
    pub const AMAX_D_POINTER: usize = 21;
    pub const AUX_DATA_TYPE: usize = 22;
    pub const AUX_SCALE_POINTER: usize = 23;
    pub const AUX_AMAX_POINTER: usize = 24;
    pub const BIAS_DATA_TYPE: usize = 26;
    pub const A_SCALE_MODE: usize = 31;
    pub const B_SCALE_MODE: usize = 32;
    /// These and all later ones must be left at 0.
    pub const C_SCALE_MODE: usize = 33;
    pub const EMULATION_DESCRIPTOR: usize = 38;
}

/// The bits of a `cublasLtEpilogue_t`.
mod epilogue {
    pub const RELU: u64 = 2;
    pub const BIAS: u64 = 4;
    pub const DRELU: u64 = 8;
    pub const BGRAD: u64 = 16;
    pub const GELU: u64 = 32;
    pub const DGELU: u64 = 64;
    pub const AUX: u64 = 128;
    pub const BGRADA: u64 = 256;
    pub const BGRADB: u64 = 512;
    pub const KNOWN: [u64; 16] = [1, 2, 4, 6, 32, 36, 130, 134, 160, 164, 136, 152, 192, 208, 256, 512];
}

fn data_type(number: u64) -> Result<Type, Refusal> {
    Type::numbered(number).ok_or_else(|| Refusal::Unsupported(format!("cudaDataType {} in cuBLASLt", number as i32)))
}

/// Reads an address and a layout. Returns the matrix, and the entries of its batch.
fn read_matrix(name: &'static str, message: &mut Reader) -> Result<(Operand, u64), Refusal> {
    let address = message.word()?;
    let [ty, order, rows, columns, step, entries, stride, plane_offset, batch_mode, ..] =
        message.words::<ATTRIBUTES>()?;
    if order > 1 || plane_offset != 0 || batch_mode > 1 {
        return Err(Refusal::Unsupported("a tiled, planar or grouped matrix layout in cuBLASLt".into()));
    }
    let ty = data_type(ty)?;
    let (matrix, lines) = if order == 0 {
        (Operand::matrix(name, ty, address, rows, columns), "rows")
    } else {
        (Operand::matrix(name, ty, address, columns, rows).transpose(), "columns")
    };
    let (matrix, step) = (matrix.checked()?, step as i64);
    // One column needs no step, and 0 makes every column of C the same.
    if step < matrix.rows as i64 && matrix.columns > 1 && !(step == 0 && name == "C") {
        let least = matrix.rows;
        return Err(invalid(format!("{name} has {least} {lines}, so its leading dimension can't be {step}")));
    }
    let entries = u64::try_from(entries as i32).map_err(|_| invalid(format!("{name} has a negative batch count")))?;
    let batch = if batch_mode == 0 { Batch::Strided(stride as i64) } else { Batch::Pointers };
    Ok((Operand { step, step_name: "ld", batch, ..matrix }, entries))
}

fn check_sizes(operand: &Operand, wanted: (u64, u64)) -> Result<(), Refusal> {
    let (rows, columns) = operand.sizes();
    if (rows, columns) == wanted {
        return Ok(());
    }
    Err(invalid(format!(
        "{} is {rows} by {columns} after any transposition, where the other matrices need {} by {}",
        operand.name, wanted.0, wanted.1
    )))
}

/// By `cublasLtPointerMode_t`.
fn scalars(mode: u64, ty: Type, [alpha, beta]: &[Pointee; 2], rows: u64, stride: i64) -> Result<[Scalar; 2], Refusal> {
    let one = |name, pointee, is_on_device| Scalar::behind(name, pointee, ty, 0, is_on_device).map_err(invalid);
    let vector = |name, pointee: &Pointee| Operand::vector(name, ty, pointee.address, rows);
    let alphas = Scalar::OnDevice(vector("alpha", alpha).strided(stride));
    Ok(match mode {
        0 | 1 => [one("alpha", alpha, mode == 1)?, one("beta", beta, mode == 1)?],
        2 => [alphas, Scalar::OnDevice(vector("beta", beta))],
        3 => [alphas, Scalar::ZERO],
        4 => [alphas, one("beta", beta, false)?],
        _ => return Err(invalid(format!("{mode} is not a cublasLtPointerMode_t"))),
    })
}

fn check_types(compute: Compute, [a, b, c, d]: [Type; 4]) -> Result<(), Refusal> {
    use Format::*;
    let fits = if a.is_fp8() {
        let has_sum_type = matches!(c.format, F16 | Bf16 | F32) && (c == d || d.is_fp8() && c.format != F32);
        b.is_fp8() && (a.format, b.format) != (E5m2, E5m2) && compute.format() == F32 && has_sum_type
    } else if d == Type::real(I8) {
        compute == Compute::Integer && [a, b, c] == [d; 3]
    } else {
        c == d && compute.check(a, b, d).is_ok()
    };
    if fits { Ok(()) } else { Err(compute.misfit(a, b, d)) }
}

fn scale(name: &'static str, address: u64, mode: u64, length: u64) -> Result<Scalar, Refusal> {
    let one = Operand::vector(name, SINGLE, address, 1);
    Ok(match mode {
        _ if address == 0 => Scalar::ONE,
        0 => Scalar::OnDevice(one),
        3 => Scalar::OnDevice(Operand::vector(name, SINGLE, address, length)),
        6 => Scalar::OnDevice(one.strided(1)),
        _ => return Err(Refusal::Unsupported("scales by block in cuBLASLt".into())),
    })
}

fn activation(operation: &Descriptor, d: &Operand, default_type: Type) -> Result<Activation, Refusal> {
    let has = |bits: u64| operation[matmul::EPILOGUE] & bits != 0;
    let (rows, columns) = d.sizes();
    let is_mask = has(epilogue::RELU | epilogue::DRELU);
    let ty = match operation[matmul::AUX_DATA_TYPE] {
        _ if is_mask => Type::real(Format::U8),
        number if number as i32 == -1 => default_type,
        number => data_type(number)?,
    };
    let per_element = if is_mask { 8 } else { 1 };
    let step = operation[matmul::AUX_LD] as i64;
    if has(epilogue::AUX) && step < rows as i64 {
        return Err(invalid(format!("the result has {rows} rows, so EPILOGUE_AUX_LD can't be {step}")));
    }
    let address = operation[matmul::AUX_POINTER];
    let auxiliary = Operand {
        step: step / per_element,
        batch: Batch::Strided(operation[matmul::AUX_BATCH_STRIDE] as i64 / per_element),
        ..Operand::matrix("EPILOGUE_AUX_POINTER", ty, address, rows.div_ceil(per_element as u64), columns)
    };
    Ok(if has(epilogue::RELU) {
        Activation::Relu { mask: has(epilogue::AUX).then_some(auxiliary) }
    } else if has(epilogue::GELU) {
        Activation::Gelu { saved_input: has(epilogue::AUX).then_some(auxiliary) }
    } else if has(epilogue::DRELU) {
        Activation::ReluGradient { mask: auxiliary }
    } else if has(epilogue::DGELU) {
        Activation::GeluGradient { saved_input: auxiliary }
    } else {
        Activation::None
    })
}

fn decode_epilogue(operation: &Descriptor, product: &Product) -> Result<Epilogue, Refusal> {
    let chosen = operation[matmul::EPILOGUE];
    if !epilogue::KNOWN.contains(&chosen) {
        return Err(invalid(format!("{chosen} is not a cublasLtEpilogue_t")));
    }
    let has = |bits: u64| chosen & bits != 0;
    let (rows, columns) = product.d.sizes();
    let bias_type = match operation[matmul::BIAS_DATA_TYPE] {
        number if number as i32 != -1 => data_type(number)?,
        _ if product.d.ty.format == Format::I8 => SINGLE,
        _ if product.a.ty.is_fp8() && product.c.ty == SINGLE => Type::real(Format::Bf16),
        _ => product.c.ty,
    };
    let bias_address = operation[matmul::BIAS_POINTER];
    let uses_bias = has(epilogue::BIAS | epilogue::BGRAD | epilogue::BGRADA | epilogue::BGRADB);
    if bias_address != 0 && !uses_bias {
        return Err(invalid("BIAS_POINTER is set, and the epilogue has no bias"));
    }
    if bias_address == 0 && uses_bias {
        return Err(invalid("the epilogue has a bias, and BIAS_POINTER is not set"));
    }
    let bias = |length| {
        Operand::vector("BIAS_POINTER", bias_type, bias_address, length)
            .strided(operation[matmul::BIAS_BATCH_STRIDE] as i64)
    };
    let gradients = [
        (epilogue::BGRAD, BiasGradient::RowsOfResult, rows),
        (epilogue::BGRADA, BiasGradient::RowsOfA, rows),
        (epilogue::BGRADB, BiasGradient::ColumnsOfB, columns),
    ];
    let gradient = gradients.into_iter().find(|&(bit, ..)| has(bit));
    let largest = |name, attribute: usize| {
        (operation[attribute] != 0).then(|| Operand::vector(name, SINGLE, operation[attribute], 1))
    };
    let d_scale = if product.d.ty.is_fp8() { operation[matmul::D_SCALE_POINTER] } else { 0 };
    Ok(Epilogue {
        a_scale: scale("A_SCALE_POINTER", operation[matmul::A_SCALE_POINTER], operation[matmul::A_SCALE_MODE], rows)?,
        b_scale: scale(
            "B_SCALE_POINTER",
            operation[matmul::B_SCALE_POINTER],
            operation[matmul::B_SCALE_MODE],
            columns,
        )?,
        c_scale: scale("C_SCALE_POINTER", operation[matmul::C_SCALE_POINTER], 0, 1)?,
        d_scale: scale("D_SCALE_POINTER", d_scale, 0, 1)?,
        saved_input_scale: scale("EPILOGUE_AUX_SCALE_POINTER", operation[matmul::AUX_SCALE_POINTER], 0, 1)?,
        bias: has(epilogue::BIAS).then(|| bias(rows)),
        activation: activation(operation, &product.d, product.c.ty)?,
        bias_gradient: gradient.map(|(_, source, length)| (source, bias(length))),
        largest_result: largest("AMAX_D_POINTER", matmul::AMAX_D_POINTER),
        largest_saved_input: largest("EPILOGUE_AUX_AMAX_POINTER", matmul::AUX_AMAX_POINTER),
    })
}

pub fn decode_product(message: &mut Reader) -> Decoded {
    let operation: Descriptor = message.words()?;
    let pointees = [message.pointee()?, message.pointee()?];
    let (a, a_entries) = read_matrix("A", message)?;
    let (b, b_entries) = read_matrix("B", message)?;
    let (c, c_entries) = read_matrix("C", message)?;
    let (d, entries) = read_matrix("D", message)?;
    if [a_entries, b_entries, c_entries] != [entries; 3] {
        return Err(invalid("the four layouts must have the same batch count"));
    }
    let is_lacking = |attribute: &usize| operation[*attribute] != 0 && *attribute != matmul::EMULATION_DESCRIPTOR;
    if let Some(attribute) = (matmul::C_SCALE_MODE..ATTRIBUTES).find(is_lacking) {
        return Err(Refusal::Unsupported(format!("attribute {attribute} of a cublasLtMatmulDesc_t")));
    }
    let a = Transposition::numbered("TRANSA", operation[matmul::TRANSA])?.apply(a);
    let b = Transposition::numbered("TRANSB", operation[matmul::TRANSB])?.apply(b);
    let c = Transposition::numbered("TRANSC", operation[matmul::TRANSC])?.apply(c);
    let ((rows, columns), terms) = (d.sizes(), a.sizes().1);
    check_sizes(&a, (rows, terms))?;
    check_sizes(&b, (terms, columns))?;
    check_sizes(&c, (rows, columns))?;
    let compute = Compute::numbered(operation[matmul::COMPUTE_TYPE])?;
    check_types(compute, [a.ty, b.ty, c.ty, d.ty])?;

    let scale_type = data_type(operation[matmul::SCALE_TYPE])?;
    if scale_type.format != compute.format() && d.ty.format != Format::I8 {
        let wanted = Type::real(compute.format());
        return Err(invalid(format!("it computes in {wanted}, so its scalars can't be {scale_type}")));
    }
    let stride = operation[matmul::ALPHA_VECTOR_BATCH_STRIDE] as i64;
    let [alpha, beta] = scalars(operation[matmul::POINTER_MODE], scale_type, &pointees, rows, stride)?;
    let mut product = Product { d, units: compute.units(a.ty), ..Product::new(alpha, a, b, beta, c) };
    product.epilogue = Some(decode_epilogue(&operation, &product)?);
    Ok((Arc::new(product), entries))
}

pub fn decode_transform(message: &mut Reader) -> Decoded {
    let [scale_type, pointer_mode, transa, transb, ..] = message.words::<ATTRIBUTES>()?;
    let pointees = [message.pointee()?, message.pointee()?];
    let (a, _) = read_matrix("A", message)?;
    let (b, _) = read_matrix("B", message)?;
    let (result, entries) = read_matrix("C", message)?;
    if pointer_mode > 1 {
        return Err(not_supported("a transform takes no vector of scalars"));
    }
    let mut terms = Vec::new();
    for (name, pointee, term, trans) in [("alpha", &pointees[0], a, transa), ("beta", &pointees[1], b, transb)] {
        // A term that is left out has no matrix.
        if term.address == 0 {
            continue;
        }
        let term = Transposition::numbered("a transposition", trans)?.apply(term);
        check_sizes(&term, result.sizes())?;
        let scalar = Scalar::behind(name, pointee, data_type(scale_type)?, 0, pointer_mode == 1).map_err(invalid)?;
        terms.push((scalar, term));
    }
    Ok((Arc::new(Sum::new(terms, result)), entries))
}
