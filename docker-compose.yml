# `docker compose up` trains on the bundled sample, then serves on 127.0.0.1:8000.
# For your own data, put it in ./input and set FMREC_DATA=ratings.csv, here or in .env.
services:
  api:
    build: .
    command: ["up", "--host", "0.0.0.0"]
    environment:
      FMREC_DATA: ${FMREC_DATA:-}
    ports:
      - "127.0.0.1:8000:8000"
    volumes:
      - models:/var/lib/fmrec/models
      - data:/var/lib/fmrec/data
      - ./input:/input:ro
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    init: true
    restart: on-failure:3
    healthcheck:
      test: ["CMD", "python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health/ready')"]
      interval: 10s
      timeout: 5s
      start_period: 1h

volumes:
  models:
  data:
