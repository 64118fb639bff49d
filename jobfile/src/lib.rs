//! Reads Omega job files into specs.
