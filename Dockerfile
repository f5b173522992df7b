FROM python:3.11-slim-bookworm

# Further database drivers, as pip names them, with spaces between them.
ARG DRIVERS=""

COPY . /src
# Both files only pin versions: the second, those of the further drivers that are tested.
RUN pip install --no-cache-dir -c /src/requirements.txt -c /src/requirements-dev.txt "/src[mysql]" $DRIVERS \
    && rm -r /src \
    && useradd --uid 10001 --no-create-home loadlight \
    && install --directory --owner loadlight --mode 700 /data

ENV LOADLIGHT_HOME=/data LOADLIGHT_HOST=0.0.0.0
USER loadlight
WORKDIR /data
EXPOSE 8000
CMD ["loadlight", "web"]
