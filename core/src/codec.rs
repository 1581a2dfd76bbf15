//! The encoding of everything that is stored: numbers as base-128 varints, and strings and lists after their length.

use alloc::vec::Vec;

use spinetail_proto_mqtt::{QoS, SubscriptionOptions};

/// A value with a stored form. `take` gives `None` for bytes that `put` cannot have written.
pub(crate) trait Field<'a>: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn take(input: &mut &'a [u8]) -> Option<Self>;
}

impl Field<'_> for u64 {
    #[inline(always)]
    fn put(&self, out: &mut Vec<u8>) {
        if *self < 0x80 { out.push(*self as u8) } else { put_long(*self, out) }
    }

    #[inline(always)]
    fn take(input: &mut &[u8]) -> Option<Self> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *input.split_off_first()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }
}

/// Writes up to eight bytes at once, since a stored message has a dozen numbers.
#[inline]
fn put_long(number: u64, out: &mut Vec<u8>) {
    let sevens = number & 0x0fff_ffff | (number & 0x00ff_ffff_f000_0000) << 4;
    let sevens = sevens & 0x0000_3fff_0000_3fff | (sevens & 0x0fff_c000_0fff_c000) << 2;
    let sevens = sevens & 0x007f_007f_007f_007f | (sevens & 0x3f80_3f80_3f80_3f80) << 1;
    let end = out.len() + number.ilog2() as usize / 7 + 1;
    out.extend_from_slice(&(sevens | 0x8080_8080_8080_8080).to_le_bytes());
    if end > out.len() {
        return put_rest(number >> 56, out);
    }
    out.truncate(end);
    out[end - 1] &= 0x7f;
}

#[cold]
fn put_rest(number: u64, out: &mut Vec<u8>) {
    number.put(out);
}

/// Stores a type as the number that `$to` makes of it and `$from` reads back.
macro_rules! as_number {
    ($type:ty, $to:expr, $from:expr) => {
        impl $crate::codec::Field<'_> for $type {
            #[inline(always)]
            fn put(&self, out: &mut alloc::vec::Vec<u8>) {
                let to: fn(Self) -> u64 = $to;
                to(*self).put(out);
            }

            #[inline(always)]
            fn take(input: &mut &[u8]) -> Option<Self> {
                let from: fn(u64) -> Option<Self> = $from;
                from(u64::take(input)?)
            }
        }
    };
}
pub(crate) use as_number;

as_number!(u32, u64::from, |number| number.try_into().ok());
as_number!(u16, u64::from, |number| number.try_into().ok());
as_number!(bool, u64::from, |number| (number < 2).then_some(number == 1));
as_number!(QoS, |qos| qos as u64, |number| QoS::from_bits(number.try_into().ok()?));
as_number!(SubscriptionOptions, |options| options.to_byte().into(), |number| Self::from_byte(number.try_into().ok()?));

impl<'a> Field<'a> for &'a [u8] {
    #[inline(always)]
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        if !self.is_empty() {
            out.extend_from_slice(self);
        }
    }

    #[inline(always)]
    fn take(input: &mut &'a [u8]) -> Option<Self> {
        let length = usize::try_from(u64::take(input)?).ok()?;
        input.split_off(..length)
    }
}

impl<'a> Field<'a> for &'a str {
    fn put(&self, out: &mut Vec<u8>) {
        self.as_bytes().put(out);
    }

    fn take(input: &mut &'a [u8]) -> Option<Self> {
        str::from_utf8(Field::take(input)?).ok()
    }
}

impl<'a, T: Field<'a>> Field<'a> for Option<T> {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        if let Some(value) = self {
            value.put(out);
        }
    }

    #[inline]
    fn take(input: &mut &'a [u8]) -> Option<Self> {
        if bool::take(input)? { T::take(input).map(Some) } else { Some(None) }
    }
}

impl<'a, A: Field<'a>, B: Field<'a>> Field<'a> for (A, B) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }

    fn take(input: &mut &'a [u8]) -> Option<Self> {
        Some((A::take(input)?, B::take(input)?))
    }
}

impl<'a, T: Field<'a>> Field<'a> for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(input: &mut &'a [u8]) -> Option<Self> {
        (0..u64::take(input)?).map(|_| T::take(input)).collect()
    }
}

/// Stores a struct as the named fields in order. Fields after a semicolon are not stored, and read as their default.
macro_rules! as_fields {
    ($type:ty { $($field:ident),* $(; $($unstored:ident),*)? }) => {
        impl<'a> $crate::codec::Field<'a> for $type {
            #[inline]
            fn put(&self, out: &mut alloc::vec::Vec<u8>) {
                $($crate::codec::Field::put(&self.$field, out);)*
            }

            #[inline]
            fn take(input: &mut &'a [u8]) -> Option<Self> {
                Some(Self { $($field: $crate::codec::Field::take(input)?,)* $($($unstored: Default::default(),)*)? })
            }
        }
    };
}
pub(crate) use as_fields;

/// Declares an enum that is stored as its variant's tag and then that variant's fields in order.
macro_rules! stored_enum {
    (
        $(#[$meta:meta])*
        enum $name:ident $(<$life:lifetime>)? {
            $($(#[$doc:meta])* $tag:literal => $variant:ident $({ $($field:ident: $type:ty),* $(,)? })?,)*
        }
    ) => {
        $(#[$meta])*
        pub(crate) enum $name $(<$life>)? {
            $($(#[$doc])* $variant $({ $($field: $type),* })?,)*
        }

        impl<'a> $crate::codec::Field<'a> for $name $(<$life>)? {
            // Callers name the variant, so inlining leaves only its arm.
            #[inline(always)]
            fn put(&self, out: &mut alloc::vec::Vec<u8>) {
                match self {
                    $(Self::$variant $({ $($field),* })? => {
                        out.push($tag);
                        $($($crate::codec::Field::put($field, out);)*)?
                    })*
                }
            }

            #[inline]
            fn take(input: &mut &'a [u8]) -> Option<Self> {
                match *input.split_off_first()? {
                    $($tag => Some(Self::$variant $({ $($field: $crate::codec::Field::take(input)?),* })?),)*
                    _ => None,
                }
            }
        }
    };
}
pub(crate) use stored_enum;

/// The values in `bytes`, one after another, up to the first that cannot be read.
pub(crate) fn fields<'a, T: Field<'a>>(mut bytes: &'a [u8]) -> impl Iterator<Item = T> {
    core::iter::from_fn(move || T::take(&mut bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_takes_a_byte_for_each_seven_bits() {
        let patterns = [1 << 63, u64::MAX, 0xa5c3_96e1_5a3c_691e];
        for (bits, pattern) in (1..=64_usize).flat_map(|bits| patterns.map(|pattern| (bits, pattern))) {
            let (number, mut out) = (pattern >> (64 - bits), alloc::vec![0xff]);
            number.put(&mut out);
            let mut rest = &out[1..];
            assert_eq!((out[0], rest.len()), (0xff, bits.div_ceil(7)), "{number:#x}");
            assert_eq!((u64::take(&mut rest), rest.len()), (Some(number), 0));
        }
    }
}
