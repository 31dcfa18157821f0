"""Reads a Maven repository: its versions, dependencies and verified files."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from farm.downloads import NotFoundError, download, public_url
from farm.errors import InputError, LabError
from farm.text import Say

MAVEN_CENTRAL = "https://repo.maven.apache.org/maven2"

_REMEDY = "Check $FARM_MAVEN_URL and any proxy, then try again."
_COORDINATE = re.compile(r"\w[\w.-]*", re.ASCII)


def repository_url() -> str:
    url = os.environ.get("FARM_MAVEN_URL", "").strip() or MAVEN_CENTRAL
    if not re.match(r"(?i)https?://", url):
        raise InputError("$FARM_MAVEN_URL is not an http or https URL.", "Correct or unset it.")
    return url.rstrip("/")


@dataclass(frozen=True)
class Artifact:
    group: str
    name: str

    def versions(self, say: Say) -> list[str]:
        metadata = _read_xml(f"{self._folder_url}/maven-metadata.xml", say)
        listed = metadata.iterfind("{*}versioning/{*}versions/{*}version")
        return [version.text.strip() for version in listed if version.text]

    def needs(self, version: str, other: "Artifact", say: Say) -> str | None:
        """The version of `other` that this one depends on."""
        pom = _read_xml(self._file_url(version, "pom"), say)
        for dependency in pom.iterfind("{*}dependencies/{*}dependency"):
            group, name, wanted = (
                dependency.findtext(f"{{*}}{tag}", "").strip()
                for tag in ("groupId", "artifactId", "version")
            )
            if Artifact(group, name) == other:
                return wanted.strip("[]")
        return None

    def download_aar(self, version: str, say: Say) -> Path:
        """Raises `NotFoundError` for a version that is not published."""
        url = self._file_url(version, "aar")
        archive = download(url, say=say)
        algorithm, published = _published_checksum(url)
        with archive.open("rb") as file:
            found = hashlib.file_digest(file, algorithm).hexdigest()
        if found != published:
            archive.unlink()
            raise LabError(
                f"{public_url(url)} has the {algorithm} {found}, "
                f"but the repository publishes {published}.",
                _REMEDY,
            )
        return archive

    @property
    def _folder_url(self) -> str:
        return f"{repository_url()}/{self.group.replace('.', '/')}/{self.name}"

    def _file_url(self, version: str, extension: str) -> str:
        if not _COORDINATE.fullmatch(version):
            raise LabError(f"{version!r} is not a version of {self.name}.", _REMEDY)
        return f"{self._folder_url}/{version}/{self.name}-{version}.{extension}"


def _published_checksum(url: str) -> tuple[str, str]:
    # Maven Central requires only SHA-1.
    for algorithm, digits in (("sha256", 64), ("sha1", 40)):
        try:
            text = download(f"{url}.{algorithm}", say=lambda _: None).read_bytes()
        except NotFoundError:
            continue
        # Some tools write the file's name before or after it.
        if checksum := re.search(rb"\b[0-9a-f]{%d}\b" % digits, text.lower()):
            return algorithm, checksum[0].decode()
    raise LabError(f"The repository publishes no checksum for {public_url(url)}.", _REMEDY)


def _read_xml(url: str, say: Say) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(download(url, say=say).read_bytes())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise LabError(f"{public_url(url)} is not XML: {error}.", _REMEDY) from error
