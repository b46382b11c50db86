"""The user's config folder, whose files may have been saved on Windows."""

from pathlib import Path

from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.plugins.config_source import ConfigResult


class OwnFolder(FileConfigSource):
    @staticmethod
    def scheme() -> str:
        return "tlcrl"

    def load_config(self, config_path: str) -> ConfigResult:
        """Behind a byte-order mark, Hydra overlooks `# @package`."""
        file = Path(self.path, self._normalize_file_name(config_path))
        try:
            text = file.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise ValueError(f"{file} should be saved as UTF-8") from error
        result = super().load_config(config_path)
        result.header = self._get_header_dict(text)
        return result
