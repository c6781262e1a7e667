"""Reading the headers of H.264 and HEVC bit by bit."""


class Bits:
    """Raises ValueError past the end."""

    def __init__(self, data: bytes) -> None:
        data = data[:64].replace(b"\0\0\3", b"\0\0")
        self._bits = f"{int.from_bytes(data, 'big'):0{8 * len(data)}b}"

    def take(self, count: int) -> int:
        taken, self._bits = self._bits[:count], self._bits[count:]
        return int(taken, 2)

    def skip(self, count: int) -> None:
        self._bits = self._bits[count:]

    def code(self) -> int:
        """An exponential Golomb number."""
        return self.take(2 * self._bits.index("1") + 1) - 1

    def skip_codes(self, count: int) -> None:
        for _ in range(count):
            self.code()
