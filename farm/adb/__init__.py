"""The only importer of adbutils: servers, shell and file transfer."""
