"""The server's options."""

import ipaddress
import re
from dataclasses import dataclass

from wordclock.errors import UsageError
from wordclock.options import OptionGroup, option

KEY_VARIABLE = "WORDCLOCK_API_KEY"


@dataclass(frozen=True)
class ServerOptions(OptionGroup):
    """Where the server listens, and its limits."""

    host: str = option("127.0.0.1", "the address to listen on; any but loopback needs an API key")
    port: int = option(8000, "the port; 0 takes a free one", least=0)
    api_key: str | None = option(None, f"the key that clients must send; better set {KEY_VARIABLE}")
    allow_origin: tuple[str, ...] | str | None = option(
        None, "an origin whose pages may call the server, such as http://localhost:5173; can be repeated"
    )
    max_upload_mb: float = option(200, "the largest request, in megabytes", least=0.001)
    max_audio_minutes: float = option(240, "the longest recording", least=0.001)
    max_requests: int = option(32, "requests in progress at once; more are told to come back", least=1)
    max_sessions: int = option(16, "Realtime sessions at once", least=0)
    max_message_mb: float = option(16, "the largest message of a session, in megabytes", least=0.001)
    max_backlog_seconds: float = option(
        120, "of a session's audio that may wait; its client then has to wait too", least=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.port > 65535:
            raise UsageError(f"port must be at most 65535, not {self.port}")
        if not self.api_key and not is_loopback(self.host):
            raise UsageError(
                f"other machines can reach the address {self.host!r}, so it needs an API key; "
                f"set {KEY_VARIABLE} or give --api_key"
            )
        _ = self.origins

    @property
    def origins(self) -> list[str]:
        """The allowed origins, spelled as a browser sends them."""
        given = self.allow_origin or ()
        listed = re.findall(r"[^,\s]+", given if isinstance(given, str) else ",".join(given))
        origins = [origin.lower().removesuffix("/") for origin in listed]
        for origin in origins:
            if not re.fullmatch(r"[a-z][a-z\d+.-]*://[^/?#*@]+|\*|null", origin):
                raise UsageError(f"allow_origin must be such as http://localhost:5173, or *, not {origin!r}")
        return [re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", origin) for origin in origins]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
