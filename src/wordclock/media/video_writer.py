"""Frames to the video track of a file, with the shape, orientation and colours of their source."""

from typing import Any

from av import VideoFrame
from av.codec.context import Flags
from av.container import OutputContainer
from av.filter import Graph
from av.video.frame import PictureType
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from av.video.stream import VideoStream

from wordclock.media.encoders import VideoEncoder
from wordclock.media.picture import Picture


class VideoTrack:
    def __init__(self, container: OutputContainer, picture: Picture, encoder: VideoEncoder) -> None:
        self._tick = 1 / picture.rate if container.format.name == "avi" else picture.output_tick
        stream = container.add_stream(encoder.codec, picture.rate, encoder.options, time_base=self._tick)
        assert isinstance(stream, VideoStream)
        codec = stream.codec_context
        # Colour is stored for pairs of pixels, so an odd last row or column has to go.
        codec.width, codec.height = (max(side - side % 2, 2) for side in (picture.width, picture.height))
        codec.pix_fmt, codec.sample_aspect_ratio = encoder.pixel_format, picture.pixel_aspect
        codec.thread_type, codec.thread_count = "AUTO", picture.threads
        as_video = {"colorspace": Colorspace.ITU709, "color_range": ColorRange.MPEG} if picture.is_rgb else {}
        for name, value in (picture.colours | as_video).items():
            setattr(codec, name, value)
        if encoder.tag:
            codec.codec_tag = encoder.tag
        if picture.is_interlaced and encoder.codec in ("libx264", "prores"):
            codec.flags |= Flags.interlaced_dct | Flags.interlaced_me
        if picture.matrix:
            stream.set_display_matrix(picture.matrix)
        self.stream, self._container, self._picture = stream, container, picture
        self._form = codec.width, codec.height, encoder.pixel_format
        self._reformatter = VideoReformatter()
        self._cropper: Graph | None = None
        self._ticks_a_second, self._last = float(1 / self._tick), -1
        self._length = max(round(1 / picture.rate / self._tick), 1)

    def write(self, frame: VideoFrame, time: float) -> None:
        """Encode a frame, unless it comes no later than the one before."""
        if (pts := max(round(time * self._ticks_a_second), 0)) <= self._last:
            return
        if (frame.width, frame.height, frame.format.name) != self._form:
            frame = self._fitted(frame)
        frame.pts = self._last = pts
        frame.time_base, frame.duration, frame.pict_type = self._tick, self._length, PictureType.NONE
        self._encode(frame)

    def finish(self) -> None:
        self._encode(None)

    def _encode(self, frame: VideoFrame | None) -> None:
        for packet in self.stream.encode(frame):
            packet.duration = self._length
            self._container.mux_one(packet)

    def _fitted(self, frame: VideoFrame) -> VideoFrame:
        width, height, layout = self._form
        is_odd = frame.width % 2 or frame.height % 2
        if is_odd and (frame.width, frame.height) == (self._picture.width, self._picture.height):
            frame = self._cropped(frame)
        as_video: dict[str, Any] = {"dst_colorspace": Colorspace.ITU709, "dst_color_range": ColorRange.MPEG}
        return self._reformatter.reformat(
            frame, width, height, layout, **(as_video if self._picture.is_rgb else {})
        )

    def _cropped(self, frame: VideoFrame) -> VideoFrame:
        if self._cropper is None:
            self._cropper = graph = Graph()
            source = graph.add_buffer(None, frame.width, frame.height, frame.format, time_base=self._tick)
            crop = graph.add("crop", f"min(iw,{self._form[0]}):min(ih,{self._form[1]}):0:0")
            graph.link_nodes(source, crop, graph.add("buffersink")).configure()
        self._cropper.vpush(frame)
        return self._cropper.vpull()
