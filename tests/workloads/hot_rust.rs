// SPDX-License-Identifier: MIT
// As hot.c.
use std::ffi::c_void;

type Compare = extern "C" fn(*const c_void, *const c_void) -> i32;

extern "C" {
    fn qsort(base: *mut c_void, count: usize, size: usize, compare: Compare);
    fn clock() -> i64;
}

#[inline(always)]
fn spin_us(us: i64) {
    unsafe {
        let end = clock() + us;
        while clock() < end {
            for i in 0..200_000 {
                std::ptr::read_volatile(&i);
            }
        }
    }
}

#[inline(always)]
fn weigh(quarter_us: i64) {
    spin_us(3 * quarter_us);
}

#[inline(never)]
extern "C" fn compare(a: *const c_void, _: *const c_void) -> i32 {
    weigh(unsafe { *a.cast() });
    0
}

#[inline(never)]
fn beside(quarter_us: i64) {
    spin_us(quarter_us);
}

fn main() {
    let ms: i64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let mut pair = [ms * 250; 2];
    beside(pair[0]);
    unsafe { qsort(pair.as_mut_ptr().cast(), 2, 8, compare) };
    assert_eq!(pair[0], pair[1]);
}
