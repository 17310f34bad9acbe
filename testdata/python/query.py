"""Runs its arguments as statements, and prints the last one's rows as JSON."""
import json
import sys

from host import connect

db = connect()
for statement in sys.argv[2:]:
    rows = db.execute(statement).fetchall()
print(json.dumps(rows))
