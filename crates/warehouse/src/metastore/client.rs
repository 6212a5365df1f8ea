//! Calls of the metastore's Thrift service.

use std::cell::RefCell;
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use mrjoin_core::error::{Result, bail, error};
use mrjoin_storage::Config;
use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TInputProtocol, TMessageIdentifier, TMessageType,
    TOutputProtocol,
};

use super::transport::Transport;
use super::value::{Fields, Value};

const TO_CONNECT: Duration = Duration::from_secs(10);
const TO_ANSWER: Duration = Duration::from_secs(600);
/// Servers and firewalls drop a connection that is idle, as it is during a long statement.
const LONGEST_IDLE: Duration = Duration::from_secs(60);

/// It connects when it is first asked something.
pub struct Client {
    /// With commas between them.
    pub uris: String,
    /// The server's, if it wants Kerberos.
    principal: Option<String>,
    is_framed: bool,
    connection: RefCell<Option<(Transport, Instant)>>,
}

/// What the server raised: the number of its field in the result, or 0 for a call that it does not know.
pub struct Raised {
    pub field: i16,
    pub message: String,
}

/// Hive 3 gave the metastore's properties second names.
pub fn setting(config: &Config, name: &str) -> Option<String> {
    config
        .get(&format!("metastore.{name}"))
        .or_else(|| config.get(&format!("hive.metastore.{name}")))
        .filter(|value| !value.is_empty())
}

impl Client {
    pub fn new(uris: &str, config: &Config) -> Result<Client> {
        let is_set =
            |name: &str| setting(config, name).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        if let Some(name) =
            ["use.SSL", "thrift.compact.protocol.enabled"].into_iter().find(|name| is_set(name))
        {
            bail!(Usage, "a metastore with hive.metastore.{name} is not supported");
        } else if let Some(catalog) =
            setting(config, "catalog.default").filter(|catalog| !catalog.eq_ignore_ascii_case("hive"))
        {
            bail!(Usage, "metastore.catalog.default={catalog} is not supported; only the catalog hive is");
        }
        let principal = is_set("sasl.enabled")
            .then(|| setting(config, "kerberos.principal").unwrap_or("hive/_HOST".into()));
        Ok(Client {
            uris: uris.into(),
            principal,
            is_framed: is_set("thrift.framed.transport.enabled"),
            connection: RefCell::new(None),
        })
    }

    fn connect(&self) -> Result<Transport> {
        for uri in self.uris.split(',').map(str::trim) {
            let Some(address) = uri.strip_prefix("thrift://").map(|address| address.trim_end_matches('/'))
            else {
                bail!(Usage, "{uri}: write the metastore as thrift://HOST:PORT")
            };
            let mut addresses = address.to_socket_addrs().into_iter().flatten();
            let Some(socket) =
                addresses.find_map(|address| TcpStream::connect_timeout(&address, TO_CONNECT).ok())
            else {
                continue;
            };
            socket
                .set_read_timeout(Some(TO_ANSWER))
                .and_then(|()| socket.set_nodelay(true))
                .map_err(|cause| self.broke_off(cause.into()))?;
            let mut transport = Transport::new(socket, self.is_framed);
            if let Some(principal) = &self.principal {
                let principal = principal.replace(
                    "_HOST",
                    &address.rsplit_once(':').map_or(address, |(host, _)| host).to_lowercase(),
                );
                let refused = |cause| {
                    error!(
                        Storage,
                        "Kerberos failed with the metastore at {uri}, as {principal}: {cause}; has kinit been run?"
                    )
                };
                transport.authenticate(&principal).map_err(refused)?;
            } else {
                // Without this, the server would check and make folders as its own user.
                let user =
                    Fields::default().with(1, super::user_name().as_str()).with(2, Value::texts([""; 0]));
                exchange(&mut transport, "set_ugi", &user).map_err(|cause| self.broke_off(cause))?;
            }
            return Ok(transport);
        }
        bail!(Storage, "the metastore at {} cannot be reached", self.uris)
    }

    fn broke_off(&self, cause: thrift::Error) -> mrjoin_core::error::Error {
        let advice = if self.principal.is_none() {
            "; if it wants Kerberos, hive-site.xml must have hive.metastore.sasl.enabled"
        } else {
            ""
        };
        error!(Storage, "the metastore at {} broke off ({:.200}){advice}", self.uris, cause.to_string())
    }

    /// The result is the field 0 of what it gives.
    pub fn ask(&self, method: &str, args: Fields) -> Result<Result<Fields, Raised>> {
        let open = self.connection.take().filter(|(_, used)| used.elapsed() < LONGEST_IDLE);
        let mut transport = open.map_or_else(|| self.connect(), |(transport, _)| Ok(transport))?;
        let (kind, answer) =
            exchange(&mut transport, method, &args).map_err(|cause| self.broke_off(cause))?;
        self.connection.replace(Some((transport, Instant::now())));
        Ok(match answer.0.keys().find(|&&field| field != 0) {
            _ if kind == TMessageType::Exception => {
                Err(Raised { field: 0, message: answer.text(1).unwrap_or_default() })
            }
            Some(&field) => Err(Raised { field, message: answer.nested(field).text(1).unwrap_or_default() }),
            None => Ok(answer),
        })
    }

    /// `None` if the server raises the exception in this field, which is the call's for what is or is not there.
    pub fn call_unless(&self, method: &str, args: Fields, harmless: i16) -> Result<Option<Fields>> {
        match self.ask(method, args)? {
            Ok(answer) => Ok(Some(answer)),
            Err(raised) if raised.field == harmless => Ok(None),
            Err(raised) => {
                bail!(Storage, "the metastore at {} refused {method}: {:.400}", self.uris, raised.message)
            }
        }
    }

    pub fn call(&self, method: &str, args: Fields) -> Result<Fields> {
        self.call_unless(method, args, -1).map(Option::unwrap_or_default)
    }
}

fn exchange(
    transport: &mut Transport,
    method: &str,
    args: &Fields,
) -> thrift::Result<(TMessageType, Fields)> {
    let mut message = Vec::new();
    let mut out = TBinaryOutputProtocol::new(&mut message, true);
    out.write_message_begin(&TMessageIdentifier::new(method, TMessageType::Call, 0))?;
    args.write(&mut out)?;
    transport.send(&message)?;
    let mut answer = TBinaryInputProtocol::new(transport, true);
    Ok((answer.read_message_begin()?.message_type, Fields::read(&mut answer, 0)?))
}
