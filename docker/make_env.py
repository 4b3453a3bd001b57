"""Write fresh secrets to the .env file that compose.yaml reads. An existing file is kept, as its database needs it."""

import base64
import os
import secrets
import sys
from pathlib import Path

path = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_name(".env"))
if not path.exists():
    values = {
        "COMPOSE_PROJECT_NAME": "kmedrift",
        **{name: secrets.token_hex(32) for name in ("POSTGRES_PASSWORD", "JWT_SECRET", "API_SECRET")},
        "FERNET_KEY": base64.urlsafe_b64encode(secrets.token_bytes(32)).decode(),
        "ALERT_URL": "",
    }
    with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.writelines(f"{name}={value}\n" for name, value in values.items())
print(f"The secrets are in {path}. Set ALERT_URL there to an Apprise URL to receive alerts.")
