"""The settings that a client may give: those that are honoured, and those that change no answer."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress

from olap.errors import NotSupportedError, ProgrammingError, ReadOnly
from olap.server.error_codes import Code, Refusal
from olap.sql import clickhouse_settings
from olap.statements import preferences

# A protocol honours these, and checks their values. With their defaults.
PROTOCOL_SETTINGS = {
    "enable_http_compression": "0",
    "format_csv_delimiter": ",",
    "input_format_skip_unknown_fields": "1",
    "network_compression_method": "LZ4",
    "output_format_arrow_string_as_string": "1",
    "output_format_json_quote_64bit_integers": "1",
    "output_format_json_quote_decimals": "0",
    "output_format_json_quote_denormals": "0",
    "output_format_pretty_max_rows": "1000",
}
_HINTS = (
    *("async_insert", "connect_timeout", "insert_distributed_sync", "interactive_delay"),
    *("join_algorithm", "load_balancing", "log_comment", "log_queries", "use_skip_indexes"),
    *("max_bytes_before_external_group_by", "max_bytes_before_external_sort"),
    *("network_zstd_compression_level", "receive_timeout", "send_timeout"),
    *("optimize_aggregation_in_order", "optimize_move_to_prewhere", "optimize_read_in_order"),
    "timeout_before_checking_execution_speed",
)
# The server has one behaviour, which is that of this value.
_FIXED = {
    "input_format_defaults_for_omitted_fields": "1",
    "input_format_values_interpret_expressions": "1",
    "timeout_overflow_mode": "throw",
}


def _number(name: str, text: str, most: float = 2**64) -> str:
    with suppress(ValueError):
        if math.isfinite(value := float(text)) and 0 <= value <= most:
            return text
    raise ProgrammingError(f"{name} must be a number from 0 to {most}, not {text!r}")


def _one_of(*choices: str) -> Callable[[str, str], str]:
    def check(name: str, text: str) -> str:
        if text not in choices:
            raise ProgrammingError(f"{name} must be one of {', '.join(choices)}, not {text!r}")
        return text

    return check


def _zone(name: str, text: str) -> str:
    return text and str(preferences.checked(preferences.TIME_ZONE, text))


# Each with its default and its check.
_HONOURED: dict[str, tuple[str, Callable[[str, str], str]]] = {
    "max_execution_time": ("0", _number),
    "max_result_bytes": ("0", _number),
    "max_result_rows": ("0", _number),
    "readonly": ("0", _one_of("0", "1", "2")),
    "result_overflow_mode": ("throw", _one_of("throw", "break")),
    "session_timezone": ("", _zone),
}


def defaults() -> dict[str, str]:
    """For `system.settings`."""
    honoured = {name: default for name, (default, _) in _HONOURED.items()}
    harmless = clickhouse_settings.listed() | dict.fromkeys(_HINTS, "0") | _FIXED
    return harmless | PROTOCOL_SETTINGS | honoured


def is_known(name: str) -> bool:
    own = (_HONOURED, PROTOCOL_SETTINGS, _HINTS, _FIXED)
    return any(name in each for each in own) or clickhouse_settings.is_known(name)


def merged(present: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """The present settings with those given, which are checked."""
    changed = {name.lower(): _checked(name.lower(), text) for name, text in given.items()}
    if is_read_only(present) and not is_read_only({**present, **changed}):
        raise ReadOnly("readonly cannot be switched off")
    return {**present, **changed}


def is_read_only(settings: Mapping[str, str]) -> bool:
    return settings.get("readonly", "0") != "0"


def number(settings: Mapping[str, str], name: str) -> float:
    """Of a limit, where 0 means that there is none."""
    return float(settings.get(name, 0)) or math.inf


def _checked(name: str, text: str) -> str:
    if not is_known(name):
        raise Refusal(Code.UNKNOWN_SETTING, f"the setting {name} is not supported")
    text = {"true": "1", "false": "0"}.get(text.lower(), text)
    if name in _HONOURED:
        return _HONOURED[name][1](name, text)
    if text != _FIXED.get(name, text):
        raise NotSupportedError(f"{name} other than {_FIXED[name]!r} is not supported")
    if name not in (*PROTOCOL_SETTINGS, *_HINTS, *_FIXED):
        clickhouse_settings.require_harmless(name, text)
    return text
