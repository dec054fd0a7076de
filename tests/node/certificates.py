"""A certificate and key on disk, which can be replaced one at a time."""

import trustme


class Pair:
    """Each has a CA of its own, so a client that trusts only that CA tells which pair is served."""

    def __init__(self, folder, name):
        authority = trustme.CA()
        issued = authority.issue_cert("127.0.0.1")
        self.cert, self.key = issued.cert_chain_pems[0].bytes(), issued.private_key_pem.bytes()
        self.ca_file = folder / f"{name}-ca.pem"
        authority.cert_pem.write_to_path(self.ca_file)
        self.cert_file, self.key_file = folder / "cert.pem", folder / "key.pem"
        self.arguments = ["--cert-file", self.cert_file, "--key-file", self.key_file]

    def install_cert(self):
        self.cert_file.write_bytes(self.cert)

    def install_key(self):
        self.key_file.write_bytes(self.key)

    def install(self):
        self.install_cert()
        self.install_key()
        return self
