"""Writes frames as a GIF or a video."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from tlcrl.atomic import replacing
from tlcrl.errors import UserError

FRAMES_PER_SECOND = 20  # a GIF counts in hundredths of a second, so this has to divide 100
_VIDEOS = (".mp4", ".webm", ".mkv", ".mov")


def check_format(path: Path) -> None:
    if path.suffix not in (".gif", *_VIDEOS):
        raise UserError(f"to={path}: should end in .gif, {', '.join(_VIDEOS)}")
    if path.suffix in _VIDEOS and not shutil.which("ffmpeg"):
        raise UserError(f"to={path}: a video needs ffmpeg on the PATH. Install it, or write a .gif.")


def save(frames: Iterable[Image.Image], path: Path, palette: Image.Image) -> None:
    if path.suffix in _VIDEOS:
        _save_video(frames, path)
        return
    # One small palette and no dithering leave most pixels unchanged between frames, which is what keeps a GIF small.
    indexed = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    with replacing(path) as file:
        next(indexed).save(
            file, "GIF", save_all=True, append_images=indexed, duration=1000 // FRAMES_PER_SECOND, loop=0
        )


def _save_video(frames: Iterable[Image.Image], path: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="tlcrl-") as folder:
        for number, frame in enumerate(frames):
            frame.save(Path(folder, f"{number}.png"), compress_level=1)
        video = f"video{path.suffix}"
        command = ["ffmpeg", "-v", "error", "-r", str(FRAMES_PER_SECOND), "-i", "%d.png", "-pix_fmt", "yuv420p", video]
        done = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise UserError(f"ffmpeg failed: {done.stderr.strip()}")
        shutil.move(Path(folder, video), path)
