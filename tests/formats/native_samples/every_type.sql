-- ClickHouse 26.11 wrote the files beside this one, from `SELECT * FROM every_type`.
CREATE TABLE every_type (
    i8 Int8, i16 Int16, i32 Int32, i64 Int64, i128 Int128,
    u8 UInt8, u16 UInt16, u32 UInt32, u64 UInt64,
    f32 Float32, f64 Float64, flag Bool,
    d32 Decimal(9, 2), d64 Decimal(18, 9), d128 Decimal(38, 10),
    text String, fixed FixedString(4), id UUID,
    day Date, day32 Date32, second DateTime, zoned DateTime('Asia/Tokyo'),
    whole DateTime64(0), centis DateTime64(2), nanos DateTime64(9, 'Europe/Oslo'),
    e8 Enum8('no' = -128, 'it\'s' = 5), e16 Enum16('low' = -300, 'high' = 300),
    maybe Nullable(Int32), maybe_text Nullable(String), maybe_fixed Nullable(FixedString(2)),
    maybe_id Nullable(UUID), maybe_flag Nullable(Bool), maybe_enum Nullable(Enum8('a' = 1)),
    maybe_money Nullable(Decimal(9, 2)),
    few LowCardinality(String), few_or_none LowCardinality(Nullable(String)),
    list Array(Int16), lists Array(Array(Nullable(String))), tags Array(LowCardinality(String)),
    no_tags Array(LowCardinality(String)),
    pair Tuple(Int8, String), named Tuple(a LowCardinality(String), `b c` Array(Date)),
    map Map(String, Nullable(Float64)),
    deep Array(Map(LowCardinality(String), Tuple(Array(Decimal(18, 2)), Nullable(Date32))))
) ENGINE = Memory;

INSERT INTO every_type VALUES (
    -128, -32768, -2147483648, -9223372036854775808, '-170141183460469231731687303715884105728',
    0, 0, 0, 0,
    -1.5, -0.0, false,
    '-9999999.99', '-999999999.999999999', '-9999999999999999999999999999.9999999999',
    '', 'é', '00112233-4455-6677-8899-aabbccddeeff',
    '1970-01-01', '1900-01-01', '1970-01-01 00:00:00', '2024-01-01 09:00:00',
    '1901-02-03 04:05:06', '1969-12-31 23:59:59.99', '2024-07-01 12:00:00.123456789',
    'no', 'low',
    NULL, NULL, NULL, NULL, NULL, 'a', NULL,
    'x', NULL,
    [], [[], [NULL, 'a']], ['p', 'q', 'p'], [],
    (1, 'one'), ('k', ['2024-02-29']),
    map(), [map('k', (['1.25'], NULL)), map()]
), (
    127, 32767, 2147483647, 9223372036854775807, '170141183460469231731687303715884105727',
    255, 65535, 4294967295, 18446744073709551615,
    inf, 1e308, true,
    '9999999.99', '0.000000001', '1234567890123456789012345678.0123456789',
    'ünï\0code, in more than the thirty-two bytes that are copied at once', 'abcd',
    'ffffffff-0000-0000-0000-000000000001',
    '2149-06-06', '2299-12-31', '2106-02-07 06:28:15', '1999-12-31 23:59:59',
    '2200-01-01 00:00:00', '2024-02-29 10:00:00.01', '1970-01-01 01:00:00',
    'it\'s', 'high',
    7, 'seven', 'ab', '80000000-0000-0000-0000-000000000000', true, 'a', '-0.01',
    'x', 'y',
    [1, -2], [], [], [],
    (-1, ''), ('l', []),
    map('a', 1.5, 'b', NULL),
    [map('m', ([], '1950-06-01'), 'k', (['-0.01', '2'], '2000-01-01'))]
);
